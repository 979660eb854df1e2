import { writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { warmBytecode } from './warm-up.js';

const PACK = `dist/node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`;

/** Writes every chunk's bytecode and source into one file for bin/tfauth.js, and an index beside it. */
export function writePack(chunks) {
  const warm = warmBytecode();
  const index = {};
  let start = 0;
  const pieces = chunks.flatMap(({ name, source }) => {
    const bytecode = warm.get(name) ?? completeBytecode(source, name);
    index[name] = [start, bytecode.length, source.length];
    start += bytecode.length + source.length;
    return [bytecode, Buffer.from(source, 'latin1')];
  });
  writeFileSync(`${PACK}.bin`, Buffer.concat(pieces));
  writeFileSync(`${PACK}.json`, JSON.stringify(index));
}

function completeBytecode(source, filename) {
  // The flag must be back before the bytecode is taken, which records the flags.
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  return script.createCachedData();
}
