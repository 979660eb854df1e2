// Node 20 cannot run TypeScript, so the demo and the lab are bundled first.
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const outfile = resolve('node_modules/.cache/tfauth/demo.mjs');

await build({
  entryPoints: ['scripts/demo-story.ts'],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  // The lab finds the fixtures and the built command from where this file lies.
  define: { 'import.meta.url': JSON.stringify(pathToFileURL('test/lab/paths.ts')) },
});
await import(pathToFileURL(outfile));
