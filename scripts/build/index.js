import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { writeBytecode } from './bytecode.js';
import { toFiles } from './chunks.js';
import { withoutIdleWork } from './idle-work.js';
import { layOut } from './layout.js';
import { thirdPartyNotices } from './notices.js';
import { writeToolShims } from './tool-shims.js';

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
  // web-tree-sitter's ES module has a `require` of its own, which would hide the loader's.
  alias: { 'web-tree-sitter': './node_modules/web-tree-sitter/web-tree-sitter.cjs' },
  plugins: [withoutIdleWork],
  define: { BUNDLE_FILE: 'chunkFile', __filename: 'chunkFile', __dirname: 'chunkFolder' },
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
const files = await toFiles(outputFiles, layOut(metafile));
for (const { name, source } of files) writeFileSync(join('dist', name), source, 'latin1');
for (const asset of ASSETS) copyFileSync(join('node_modules', asset), join('dist', basename(asset)));
writeToolShims();
writeBytecode(files);
const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
writeFileSync(
  'dist/THIRD-PARTY-NOTICES.txt',
  thirdPartyNotices([...bundled, ...ASSETS.map((asset) => `node_modules/${asset}`)]),
);
