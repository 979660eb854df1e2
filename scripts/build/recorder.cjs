// warm-up.js preloads this file. It adds what this run compiles to the bytecode that earlier runs recorded.
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { basename, join } = require('node:path');
const vm = require('node:vm');

process.setMaxListeners(0);

vm.Script = class extends vm.Script {
  constructor(source, { filename }) {
    const path = join(process.env.RECORD_BYTECODE_IN, basename(filename));
    super(source, {
      filename: basename(filename),
      cachedData: existsSync(path) ? readFileSync(path) : undefined,
    });
    process.on('exit', () => writeFileSync(path, this.createCachedData()));
  }
};
