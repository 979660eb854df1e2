import { readFileSync } from 'node:fs';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import type { Parser } from 'web-tree-sitter';
import { assetPath } from '../../base/assets.ts';
import { UnreadableConfiguration } from './syntax.ts';

/** The limit on blocks, arguments and nodes of expressions. Each takes up to about 330 bytes. */
export const MAX_ELEMENTS = 1_000_000;

/** Reads one configuration, and keeps count of how much of it has been read. */
export class HclParser {
  #elements = 0;

  constructor(readonly grammar: Parser) {}

  /** Counts elements against the limit. Callers do so before they allocate them. */
  spend(elements: number, file: string): void {
    if (this.#elements + elements > MAX_ELEMENTS)
      throw new UnreadableConfiguration(
        `with ${file}, there are more than a million syntax elements to read`,
      );
    this.#elements += elements;
  }
}

/** V8's default tiering budgets, in Node 20 and in later versions. */
const DEFAULT_BUDGETS = [1_800_000, 13_000_000];

let loading: Promise<Parser> | undefined;

export async function loadParser(): Promise<HclParser> {
  loading ??= load();
  return new HclParser(await loading);
}

async function load(): Promise<Parser> {
  const { Language, Parser } = await import('./tree-sitter.ts');
  const runtime = readFileSync(assetPath('web-tree-sitter/web-tree-sitter.wasm'));
  const grammar = readFileSync(assetPath('@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm'));
  const usualFlags = cachedDataVersionTag();
  // Optimising the WebAssembly would take longer than all the parsing, so turn it off with a huge budget.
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
