import { cached } from '../../base/cached.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import type { Sources } from '../../terraform/config/index.ts';
import { itemsIn } from '../../terraform/hcl/scan.ts';
import { withoutKeys } from '../../terraform/state/index.ts';

/** Finds resources and module calls by their headers alone, so that a healthy plan parses nothing more. */
export class Declarations {
  readonly #files: ReadonlyMap<string, readonly SourceFile[]>;
  readonly #headers = new Map<string, ReadonlySet<string> | undefined>();

  constructor(sources: Sources | undefined) {
    this.#files = new Map(sources?.modules.map(({ key, files }) => [key, files]));
  }

  /** False only when the resource, or a module call on the way to it, is certainly not in the configuration. */
  mayHave(address: string): boolean {
    const words = withoutKeys(address).split('.');
    const calls = words.slice(0, -2).filter((_, at) => at % 2 === 1);
    return (
      calls.every((name, at) => this.#mayHaveBlock(calls.slice(0, at), ['module', name])) &&
      this.#mayHaveBlock(calls, ['resource', ...words.slice(-2)])
    );
  }

  #mayHaveBlock(calls: readonly string[], header: readonly string[]): boolean {
    const mayDeclare = (file: SourceFile) =>
      header.every((word) => file.text.includes(word)) &&
      (cached(this.#headers, file.text, () => headersIn(file))?.has(header.join(' ')) ?? true);
    return this.#files.get(calls.join('.'))?.some(mayDeclare) ?? true;
  }
}

/** Undefined for a file that is not in HCL's native syntax. */
function headersIn({ name: file, text }: SourceFile): Set<string> | undefined {
  try {
    const items = itemsIn({ file, text, line: 1 });
    return new Set(Array.from(items, ({ name, labels = [] }) => [name, ...labels].join(' ')));
  } catch {
    return undefined;
  }
}
