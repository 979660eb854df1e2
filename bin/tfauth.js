#!/usr/bin/env node
// Loads the bundle with the bytecode that the build made. Node's own loaders would parse it on every start,
// and a provider starts tfauth for every token.
const { existsSync, openSync, readFileSync, readSync } = require('node:fs');
const { join, sep } = require('node:path');
const { Script } = require('node:vm');

const dist = join(__dirname, '..', 'dist');
// Bytecode is safe only for the very Node that made it. Any other parses the source.
const pack = join(dist, `node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`);
const index = existsSync(`${pack}.json`) && JSON.parse(readFileSync(`${pack}.json`, 'utf8'));
const packFile = index && openSync(`${pack}.bin`);
const chunks = new Map();

function compile(name, filename) {
  if (!index) return new Script(readFileSync(filename, 'latin1'), { filename });
  const [start, bytecodeLength, sourceLength] = index[name];
  const bytes = Buffer.allocUnsafe(bytecodeLength + sourceLength);
  readSync(packFile, bytes, 0, bytes.length, start);
  const cachedData = bytes.subarray(0, bytecodeLength);
  return new Script(bytes.toString('latin1', bytecodeLength), { filename, cachedData });
}

function load(specifier) {
  if (!specifier.startsWith('./')) return require(specifier);
  const name = specifier.slice(2);
  if (!chunks.has(name)) {
    const filename = dist + sep + name;
    chunks.set(name, { exports: {} });
    compile(name, filename).runInThisContext()(chunks.get(name), load, filename, dist);
  }
  return chunks.get(name).exports;
}

load('./main.js');
