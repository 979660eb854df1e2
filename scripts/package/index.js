// Packs the built package and this machine's Node into an archive, in the given folder or in release/.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { nodeLicence, whyNodeIsUnfit, writeExecutable } from './executable.js';

const unfit = whyNodeIsUnfit();
if (unfit) {
  console.error(`Cannot bundle ${process.execPath}: ${unfit}. Use a build from nodejs.org.`);
  process.exit(1);
}

const { version, files } = JSON.parse(readFileSync('package.json', 'utf8'));
// Terraform's own names for systems and processors.
const system = process.platform === 'win32' ? 'windows' : process.platform;
const processor = process.arch === 'x64' ? 'amd64' : process.arch;
const name = `tfauth-${version}-${system}-${processor}`;

const out = resolve(process.argv[2] ?? 'release');
const scratch = mkdtempSync(join(tmpdir(), 'tfauth-package-'));
try {
  const root = join(scratch, name);
  for (const path of [...files, 'README.md', 'LICENSE']) cpSync(path, join(root, path), { recursive: true });
  cpSync('dist/THIRD-PARTY-NOTICES.txt', join(root, 'THIRD-PARTY-NOTICES.txt'));
  cpSync(nodeLicence(), join(root, 'LICENSE-NODE'));
  await writeExecutable(join(root, system === 'windows' ? 'tfauth.exe' : 'tfauth'), scratch);
  setModes(root);

  const archive = `${name}.tar.gz`;
  // GNU tar takes a Windows path with a drive letter for a remote file, so every path is relative.
  execFileSync('tar', ['-czf', archive, ...ownedByRoot(), name], {
    cwd: scratch,
    env: { ...process.env, COPYFILE_DISABLE: '1' },
  });
  const bytes = readFileSync(join(scratch, archive));
  mkdirSync(out, { recursive: true });
  writeFileSync(join(out, archive), bytes);
  writeFileSync(
    join(out, `${archive}.sha256`),
    `${createHash('sha256').update(bytes).digest('hex')}  ${archive}\n`,
  );
  console.log(join(out, archive));
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

/** Whatever the umask was, every user can run the files, and only their owner can change them. */
function setModes(root) {
  for (const path of ['.', ...readdirSync(root, { recursive: true })]) {
    const stats = statSync(join(root, path));
    chmodSync(join(root, path), stats.isDirectory() || stats.mode & 0o100 ? 0o755 : 0o644);
  }
}

/** When root unpacks an archive, the files would go to whoever has the builder's user ID on that machine. */
function ownedByRoot() {
  const isGnu = execFileSync('tar', ['--version']).includes('GNU');
  return [...(isGnu ? ['--owner=0', '--group=0'] : ['--uid=0', '--gid=0']), '--numeric-owner'];
}
