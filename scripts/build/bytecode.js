import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { warmBytecode } from './warm-up.js';

const FOLDER = `dist/node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`;

/** Compiles the bundle's files for the Node that runs the build. */
export function writeBytecode(files) {
  const warm = warmBytecode();
  mkdirSync(FOLDER);
  for (const { name, source } of files) {
    writeFileSync(join(FOLDER, `${name}.bin`), warm.get(name) ?? completeBytecode(source, name));
  }
}

function completeBytecode(source, filename) {
  // Bytecode records V8's flags, so the flag must be restored before the bytecode is taken.
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  return script.createCachedData();
}
