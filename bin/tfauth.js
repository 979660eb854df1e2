#!/usr/bin/env node
// Loads the bundle with the bytecode that the build made. Node's own loaders would parse it on every start,
// and a provider starts tfauth for every token.
const { existsSync, readFileSync } = require('node:fs');
const { dirname, sep } = require('node:path');
const { Script } = require('node:vm');

const dist = `${dirname(__dirname)}${sep}dist`;
// Bytecode is safe only for the very Node that made it. Any other parses the source.
const bytecode = `${dist}${sep}node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`;
const hasBytecode = existsSync(bytecode);
const files = new Map();
const chunks = new Map();

/** A file of the bundle is a list of functions, one for each of its chunks. */
function chunksIn(name) {
  if (!files.has(name)) {
    const filename = dist + sep + name;
    const cachedData = hasBytecode ? readFileSync(`${bytecode}${sep}${name}.bin`) : undefined;
    files.set(
      name,
      new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext(),
    );
  }
  return files.get(name);
}

function load(specifier) {
  if (!specifier.startsWith('./')) return require(specifier);
  if (!chunks.has(specifier)) {
    const [name, index] = specifier.slice(2).split('#');
    chunks.set(specifier, { exports: {} });
    chunksIn(name)[index](chunks.get(specifier), load, dist + sep + name, dist);
  }
  return chunks.get(specifier).exports;
}

load('./main.js#0');
