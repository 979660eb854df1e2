import { readFileSync } from 'node:fs';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import type { Parser } from 'web-tree-sitter';
import { assetPath } from '../../base/assets.ts';

export type HclParser = Parser;

/** V8's own, in Node 20 and in later releases. */
const DEFAULT_BUDGETS = [1_800_000, 13_000_000];

let loading: Promise<Parser> | undefined;

export function loadParser(): Promise<Parser> {
  loading ??= load();
  return loading;
}

async function load(): Promise<Parser> {
  const { Language, Parser } = await import('./tree-sitter.ts');
  const runtime = readFileSync(assetPath('web-tree-sitter/web-tree-sitter.wasm'));
  const grammar = readFileSync(assetPath('@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm'));
  const usualFlags = cachedDataVersionTag();
  // Optimising the WebAssembly would take longer than all the parsing, so put it out of reach.
  setTieringBudget(2 ** 31 - 1);
  try {
    await Parser.init({ wasmBinary: runtime });
    return new Parser().setLanguage(await Language.load(grammar));
  } finally {
    // Under other flags V8 would reject the bytecode of everything that is loaded later.
    for (const budget of DEFAULT_BUDGETS) if (cachedDataVersionTag() !== usualFlags) setTieringBudget(budget);
  }
}

function setTieringBudget(budget: number): void {
  setFlagsFromString(`--wasm-tiering-budget=${budget}`);
}
