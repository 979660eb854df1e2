import { cached, lazily } from '../../base/cached.ts';
import { groupBy } from '../../base/groups.ts';
import { parseJsonSyntax } from '../hcl/json.ts';
import { parseNative } from '../hcl/native.ts';
import type { HclParser } from '../hcl/parser.ts';
import {
  type Block,
  type Body,
  bareName,
  type Expression,
  entryOf,
  literalString,
  mergeBodies,
  type WrittenBlock,
} from '../hcl/syntax.ts';
import { isOverrideName, type SourceFile } from './files.ts';

export interface ProviderBlock extends Block {
  readonly name: string;
  readonly alias: string | undefined;
  /** `name` or `name.alias`. */
  readonly key: string;
}

/**
 * One module's files, with overrides merged. A file is read only when its text may hold what is asked for. Each
 * search is made once, so that a look-up costs the same in a module of any size.
 */
export class Module {
  readonly #parsed = new Map<SourceFile, readonly WrittenBlock[]>();
  readonly #found = new Map<string, readonly Block[]>();
  readonly #byLabels = new Map<string, Map<string, Block[]>>();
  readonly #merged = new Map<readonly Block[], Block | undefined>();
  readonly #locals = lazily(() => byName(this.blocks('locals').map(({ body }) => body)));
  readonly #requirements = lazily(() =>
    byName(
      this.blocks('terraform', 'required_providers')
        .flatMap(({ body }) => body.blocks('required_providers'))
        .map(({ body }) => body),
    ),
  );
  readonly #providersByKey = lazily(() => this.#readProviders());
  readonly #providers = lazily(() => [...this.#providersByKey().values()]);
  readonly #defaultProviders = lazily(() => this.providers.filter(({ alias }) => !alias));

  constructor(
    /** As in the module manifest: empty for the root, `a.b` for module b of module a. */
    readonly key: string,
    readonly folder: string,
    readonly files: readonly SourceFile[],
    private readonly parser: HclParser,
  ) {}

  /** `module.a.module.b`, or empty for the root. */
  get address(): string {
    return this.key.replace(/[^.]+/g, 'module.$&');
  }

  /** The blocks of one type that mention all of some words, as they are written, overrides last. */
  blocks(type: string, ...mentions: readonly string[]): readonly Block[] {
    return cached(this.#found, [type, ...mentions].join(' '), () => {
      const header = headerPattern(type);
      const words = [...mentions, type];
      return this.files
        .filter(({ text }) => words.every((word) => text.includes(word)) && header.test(text))
        .flatMap((file) => this.blocksIn(file))
        .filter((block) => block.type === type && mentions.every((word) => block.mentions(word)));
    });
  }

  block(type: string, ...labels: readonly string[]): Block | undefined {
    // Blocks are indexed once for each resource type, of which a module has few.
    const kind = labels.slice(0, -1);
    const index = cached(this.#byLabels, [type, ...kind].join(' '), () =>
      groupBy(this.blocks(type, ...kind), (block) => block.labels.join('.')),
    );
    const named = index.get(labels.join('.'));
    return named && cached(this.#merged, named, () => merged(named));
  }

  local(name: string): Expression | undefined {
    return this.#locals().get(name)?.attribute(name);
  }

  get providers(): readonly ProviderBlock[] {
    return this.#providers();
  }

  /** The provider blocks that have no alias. */
  get defaultProviders(): readonly ProviderBlock[] {
    return this.#defaultProviders();
  }

  provider(key: string): ProviderBlock | undefined {
    return this.#providersByKey().get(key);
  }

  /** The entry in `required_providers` for a provider's local name. */
  requirement(name: string): Expression | undefined {
    return this.#requirements().get(name)?.attribute(name);
  }

  /** The `namespace/type` behind a provider's local name. */
  providerSource(name: string): string {
    const source = literalString(entryOf(this.requirement(name), 'source')) ?? name;
    return ['hashicorp', ...source.toLowerCase().split('/')].slice(-2).join('/');
  }

  providerType(name: string): string {
    return this.providerSource(name).replace(/.*\//, '');
  }

  #readProviders(): Map<string, ProviderBlock> {
    const groups = groupBy(this.blocks('provider'), ({ labels, body }) =>
      [labels[0], bareName(body.attribute('alias'))].filter(Boolean).join('.'),
    );
    const providers = new Map<string, ProviderBlock>();
    for (const [key, blocks] of groups) {
      const [name = '', alias] = key.split('.');
      const block = merged(blocks);
      if (block) providers.set(key, { ...block, name, alias, key });
    }
    return providers;
  }

  /** Every block of one file, as it is written. */
  blocksIn(file: SourceFile): readonly WrittenBlock[] {
    const parse = file.name.endsWith('.json') ? parseJsonSyntax : parseNative;
    return cached(this.#parsed, file, () => parse(this.parser, file.name, file.text));
  }
}

/** Finds every file that has a block of this type, and a few that have none. */
export function headerPattern(type: string): RegExp {
  return new RegExp(`(?:^|\\*/)[ \\t]*${type}(?![\\w-]|\\s*=)|"${type}"\\s*:\\s*[[{]`, 'm');
}

function merged([first, ...rest]: readonly Block[]): Block | undefined {
  const overrides = rest.filter(({ file }) => isOverrideName(file)).map(({ body }) => body);
  if (!first) return undefined;
  const { type, labels, file, line, body } = first;
  return { type, labels, file, line, body: overrides.reduce(mergeBodies, body) };
}

/** The last body that sets each name. */
function byName(bodies: readonly Body[]): Map<string, Body> {
  return new Map(bodies.flatMap((body) => body.names.map((name) => [name, body])));
}
