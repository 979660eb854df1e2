import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build, transform } from 'esbuild';
import { thirdPartyNotices } from './notices.js';

const BYTECODE = `dist/node-${process.version}-${process.versions.v8}-${process.platform}-${process.arch}`;
const ASSETS = [
  'web-tree-sitter/web-tree-sitter.wasm',
  '@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm',
];

// esbuild splits only ES modules, so each chunk is turned into a function for bin/tfauth.js afterwards.
const { outputFiles, metafile } = await build({
  entryPoints: { main: 'src/cli/main.ts' },
  outdir: 'dist',
  write: false,
  metafile: true,
  bundle: true,
  splitting: true,
  minify: true,
  legalComments: 'none',
  format: 'esm',
  platform: 'node',
  target: 'node20',
  mainFields: ['module', 'main'],
  // Its ES module has a `require` of its own, which would hide the loader's.
  alias: { 'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs' },
  define: { BUNDLE_FILE: 'chunkFile', __filename: 'chunkFile', __dirname: 'chunkFolder' },
});

rmSync('dist', { recursive: true, force: true });
mkdirSync(BYTECODE, { recursive: true });
for (const { path, source } of await Promise.all(outputFiles.map(toFunction))) {
  writeFileSync(path, source, 'latin1');
  writeFileSync(join(BYTECODE, `${basename(path)}.bin`), bytecodeOf(source));
}
for (const asset of ASSETS) copyFileSync(join('node_modules', asset), join('dist', basename(asset)));
const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
writeFileSync(
  'dist/THIRD-PARTY-NOTICES.txt',
  thirdPartyNotices([...bundled, ...ASSETS.map((asset) => `node_modules/${asset}`)]),
);

async function toFunction({ path, text }) {
  const { code } = await transform(text, {
    format: 'cjs',
    minify: true,
    target: 'node20',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'chunkUrl' },
  });
  // esbuild leaves regular expressions as they are written, and one byte a character is quicker to load.
  const ascii = code.replace(
    /[^\0-\x7f]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  const url = code.includes('chunkUrl')
    ? 'const chunkUrl=require("node:url").pathToFileURL(chunkFile).href;'
    : '';
  return { path, source: `(function(module,require,chunkFile,chunkFolder){"use strict";${url}${ascii}})` };
}

function bytecodeOf(source) {
  // Compile every function now. The flag must be back before the bytecode is taken, which records the flags.
  setFlagsFromString('--no-lazy');
  const script = new Script(source);
  setFlagsFromString('--lazy');
  return script.createCachedData();
}
