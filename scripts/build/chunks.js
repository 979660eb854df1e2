import { transform } from 'esbuild';

const TARGET = 'node20';

/** An ES module of the bundle as the source of a function, which bin/tfauth.js can load from bytecode. */
export async function toFunction(module) {
  const { code } = await transform(module, {
    format: 'cjs',
    target: TARGET,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'chunkUrl' },
  });
  const linked = withoutCopying(code).replaceAll(
    'chunkUrl',
    'require("node:url").pathToFileURL(chunkFile).href',
  );
  const small = await transform(linked, { format: 'cjs', minify: true, target: TARGET });
  // esbuild leaves regular expressions as they are written, and one byte a character is quicker to load.
  const ascii = small.code.replace(
    /[^\0-\x7f]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `(function(module,require,chunkFile,chunkFolder){"use strict";${ascii}})`;
}

/** esbuild's interop copies every property of every module that is imported, which takes longer than the rest. */
function withoutCopying(code) {
  return code
    .replace(/__toESM\((require\("\.\/[^"]+"\))(?:, 1)?\)/g, '$1')
    .replace(/__toESM\((require\("[^"]+"\))(?:, 1)?\)/g, '((m) => ({ __proto__: m, default: m }))($1)')
    .replace(/^module\.exports = __toCommonJS\((\w+)\);$/m, 'module.exports = $1;');
}
