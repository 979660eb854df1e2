import { readFile } from 'node:fs/promises';
import { setFlagsFromString } from 'node:v8';
import type { Parser } from 'web-tree-sitter';
import { assetPath } from '../../base/assets.ts';

export type HclParser = Parser;

let loading: Promise<Parser> | undefined;

export function loadParser(): Promise<Parser> {
  loading ??= load();
  return loading;
}

async function load(): Promise<Parser> {
  const [{ Language, Parser }, runtime, grammar] = await Promise.all([
    import('./tree-sitter.ts'),
    readFile(assetPath('web-tree-sitter/web-tree-sitter.wasm')),
    readFile(assetPath('@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm')),
  ]);
  // Compile the WebAssembly now and once: optimising it would delay exit for longer than all the parsing takes.
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering --no-wasm-lazy-compilation');
  try {
    await Parser.init({ wasmBinary: runtime });
    return new Parser().setLanguage(await Language.load(grammar));
  } finally {
    // Under other flags V8 would reject the bytecode of everything that is loaded later.
    setFlagsFromString('--wasm-tier-up --wasm-dynamic-tiering --wasm-lazy-compilation');
  }
}
