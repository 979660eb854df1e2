import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import postject from 'postject';

const IS_MAC = process.platform === 'darwin';

/** Why this Node cannot go into an archive, if it cannot. */
export function whyNodeIsUnfit() {
  const [shared] =
    Object.entries(process.config.variables).find(
      ([name, value]) => name.startsWith('node_shared') && value === true,
    ) ?? [];
  if (shared) return `it needs libraries of this machine (${shared})`;
  return nodeLicence() ? undefined : 'it came without its LICENSE file';
}

/** Makes a copy of this Node that runs main.cjs: https://nodejs.org/api/single-executable-applications.html */
export async function writeExecutable(path, scratch) {
  const [config, blob] = ['sea.json', 'sea.blob'].map((name) => join(scratch, name));
  writeFileSync(
    config,
    JSON.stringify({ main: 'main.cjs', output: blob, disableExperimentalSEAWarning: true }),
  );
  // The blob keeps the script's name, which must not be a path of this machine.
  const cwd = dirname(fileURLToPath(import.meta.url));
  execFileSync(process.execPath, ['--experimental-sea-config', config], { cwd, stdio: 'pipe' });

  copyFileSync(process.execPath, path);
  chmodSync(path, 0o755);
  if (IS_MAC) execFileSync('codesign', ['--remove-signature', path]);
  await postject.inject(path, 'NODE_SEA_BLOB', readFileSync(blob), {
    sentinelFuse: 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2',
    machoSegmentName: 'NODE_SEA',
  });
  if (IS_MAC) execFileSync('codesign', ['--sign', '-', path]);
}

/** Node's licence, which covers what Node bundles too. */
export function nodeLicence() {
  return ['LICENSE', '../LICENSE', '../share/doc/nodejs/LICENSE']
    .map((path) => join(dirname(process.execPath), path))
    .find(existsSync);
}
