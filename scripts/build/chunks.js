import { basename } from 'node:path';
import { transform } from 'esbuild';

const TARGET = 'node20';

/** The files that bin/tfauth.js loads. A chunk is addressed by its file, and its place in that file's list. */
export function toFiles(outputFiles, layout) {
  const texts = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  const addresses = new Map(
    [...layout].flatMap(([file, chunks]) => chunks.map((chunk, at) => [`"./${chunk}"`, `"./${file}#${at}"`])),
  );
  const linked = (chunk) =>
    texts.get(chunk).replace(/"\.\/[^"]+\.js"/g, (name) => addresses.get(name) ?? name);
  return Promise.all(
    [...layout].map(async ([name, chunks]) => {
      const functions = await Promise.all(chunks.map(linked).map(toFunction));
      return { name, source: `[${functions.join(',\n')}]` };
    }),
  );
}

/** Bytecode can be made of a function, but not of an ES module. */
async function toFunction(module) {
  const { code } = await transform(module, {
    format: 'cjs',
    target: TARGET,
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'chunkUrl' },
  });
  const url = 'require("node:url").pathToFileURL(chunkFile).href';
  const small = await transform(withoutCopying(code).replaceAll('chunkUrl', url), {
    format: 'cjs',
    minify: true,
    treeShaking: true,
    target: TARGET,
  });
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
    .replace(/^__export\(\w+, \{\n(.*?)\n\}\);\nmodule\.exports = __toCommonJS\(\w+\);$/ms, (_, names) => {
      return `module.exports = {${names.replace(/(\S+): \(\) => ([^,\n]+)/g, 'get $1() { return $2 }')}};`;
    });
}
