// Packs the built package and this machine's Node into an archive, in the given folder or in release/.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { nodeLicence, writeExecutable } from './executable.js';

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

  const archive = `${name}.tar.gz`;
  // GNU tar takes a Windows path with a drive letter for a remote file, so every path is relative.
  execFileSync('tar', ['-czf', archive, name], {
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
