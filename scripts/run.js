// Runs a TypeScript script that uses the lab. Node 20 cannot run TypeScript, so it is bundled first.
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const [script] = process.argv.splice(2, 1);
const outfile = resolve('node_modules/.cache/tfauth', `${script.replace(/\W/g, '-')}.mjs`);

await build({
  entryPoints: [script],
  outfile,
  bundle: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  // The lab finds the fixtures and the built command from where this file lies.
  define: { 'import.meta.url': JSON.stringify(pathToFileURL('test/lab/paths.ts')) },
});
await import(pathToFileURL(outfile));
