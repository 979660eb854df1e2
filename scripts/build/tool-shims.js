import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** With -p, bash runs no start-up file and imports no function. */
const SHELLS = { sh: '#!/bin/sh', bash: '#!/bin/bash -p' };

/** Each shim gets a folder to itself, so that a run can put only those on the PATH whose program is installed. */
export function writeToolShims() {
  const script = readFileSync('bin/shim/tool', 'utf8');
  for (const [shell, line] of Object.entries(SHELLS)) {
    for (const program of ['kubectl', 'helm']) {
      const folder = join('dist', 'shims', `${program}-${shell}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, program), `${line}\ntfauth_name=${program}\n${script}`, { mode: 0o755 });
    }
  }
}
