#!/usr/bin/env node
// Loads the bundle with the bytecode that the build made. Node's own loaders would parse it on every start,
// and a provider starts tfauth for every token.
const { existsSync, readFileSync } = require('node:fs');
const { join, sep } = require('node:path');
const { Script } = require('node:vm');

const dist = join(__dirname, '..', 'dist');
// Bytecode is safe only for the very Node that made it. Any other parses the source.
const bytecode = join(
  dist,
  `node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`,
);
const hasBytecode = existsSync(bytecode);
const chunks = new Map();

function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (!chunks.has(name)) {
    const filename = dist + sep + name.slice(2);
    const cachedData = hasBytecode ? readFileSync(`${bytecode}${sep}${name.slice(2)}.bin`) : undefined;
    const run = new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext();
    chunks.set(name, { exports: {} });
    run(chunks.get(name), load, filename, dist);
  }
  return chunks.get(name).exports;
}

load('./main.js');
