import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { type Project, succeed } from '../lab/index.ts';
import { TFAUTH } from '../lab/paths.ts';

export const CAN_HIDE_SHELL = spawnSync('unshare', ['-rm', 'true']).status === 0;

/** The lab starts each provider from a script, which needs a shell of its own here. */
export async function initWithoutShell(project: Project): Promise<void> {
  const [shell, mirror] = [project.path('../sh'), project.path('../mirror')];
  copyFileSync('/bin/sh', shell);
  for (const name of readdirSync(mirror, { recursive: true, encoding: 'utf8' })) {
    const path = join(mirror, name);
    if (/terraform-provider-/.test(name))
      writeFileSync(path, readFileSync(path, 'utf8').replace('/bin/sh', shell));
  }
  await succeed(project.terraform('init'));
}

/** Empties the folder that holds sh, env and the rest, and moves Node, tfauth and TMPDIR to paths with spaces. */
export function withoutShell(project: Project, line: string, env = {}) {
  const [node, nodePrefix] = [process.execPath, dirname(dirname(process.execPath))];
  const [tools, own, tmp] = ['my tools', 'my tfauth', 'my tmp'].map((name) => project.path(`../${name}`));
  for (const folder of [tools, own, tmp]) mkdirSync(folder, { recursive: true });
  const script = `mount --rbind "$1" "$2" && mount --rbind "$3" "$4" && mount -t tmpfs none "$5" && shift 5 &&
    [ ! -e /bin/sh ] && exec "$@"`;
  const mounts = [nodePrefix, tools, dirname(dirname(TFAUTH)), own, realpathSync('/bin')];
  const command = [
    join(tools, relative(nodePrefix, node)),
    join(own, 'bin', 'tfauth.js'),
    ...line.split(' '),
  ];
  const PATH = `${project.env.PATH}:/usr/bin:/bin`;
  return project.run(['unshare', '-rm', 'sh', '-c', script, 'sh', ...mounts, ...command], {
    env: { ...env, PATH, TMPDIR: tmp },
  });
}
