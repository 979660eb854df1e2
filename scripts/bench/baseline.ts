import { existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { ROOT } from '../../test/lab/paths.ts';
import type { Project } from '../../test/lab/project/index.ts';
import type { Run } from '../../test/lab/project/run.ts';
import { options } from './options.ts';

/** The tfauth of the commit that `--against` names. */
const baseline = options.against === undefined ? undefined : await build(options.against);

/** The same command for the earlier tfauth, to take turns with the others. It is left out without `--against`. */
export function earlier(project: Project, ...args: string[]): { before?: () => Run } {
  return baseline ? { before: () => project.run([baseline, ...args]) } : {};
}

/** Builds with today's dependencies, and keeps the result for the next run on this Node. */
async function build(revision: string): Promise<string> {
  const git = execa({ cwd: ROOT, reject: false });
  const { stdout: commit, failed } = await git`git rev-parse --verify --quiet ${`${revision}^{commit}`}`;
  if (failed) {
    console.error(`This clone has no commit ${revision}. If it is shallow, run: git fetch --unshallow`);
    process.exit(1);
  }
  const folder = join(ROOT, 'node_modules', '.cache', 'tfauth', `${commit}-${process.version}`);
  if (!existsSync(join(folder, 'built'))) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await execa({ cwd: ROOT })`git archive --output ${join(folder, 'source.tar')} ${commit}`;
    await execa({ cwd: folder })`tar -xf source.tar`;
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
    await execa({ cwd: folder })`npm run build`;
    writeFileSync(join(folder, 'built'), '');
  }
  return join(folder, 'bin', 'tfauth.js');
}
