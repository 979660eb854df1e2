import { parseJsonSyntax } from './hcl/json.ts';
import { parseNative } from './hcl/native.ts';
import type { HclParser } from './hcl/parser.ts';
import {
  type Block,
  type Body,
  bareName,
  type Expression,
  literalString,
  mergeBodies,
} from './hcl/syntax.ts';
import { isOverrideName, type SourceFile } from './module-files.ts';

export interface ProviderBlock extends Block {
  readonly name: string;
  readonly alias: string | undefined;
  /** `name` or `name.alias`. */
  readonly key: string;
}

/** One module's files, with overrides merged. A file is parsed only when its text may hold what is asked for. */
export class Module {
  readonly #parsed = new Map<SourceFile, readonly Block[]>();
  #providers: ProviderBlock[] | undefined;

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

  /** Blocks of one type as they are written, overrides last. */
  blocks(type: string, ...mentions: readonly string[]): Block[] {
    const header = headerPattern(type);
    const words = [...mentions, type];
    return this.files
      .filter(({ text }) => words.every((word) => text.includes(word)) && header.test(text))
      .flatMap((file) => this.#parse(file))
      .filter((block) => block.type === type);
  }

  block(type: string, ...labels: readonly string[]): Block | undefined {
    const named = this.blocks(type, ...labels).filter((block) => block.labels.join('.') === labels.join('.'));
    return merged(named);
  }

  local(name: string): Expression | undefined {
    return this.blocks('locals', name)
      .findLast(({ body }) => body.names.includes(name))
      ?.body.attribute(name);
  }

  get providers(): readonly ProviderBlock[] {
    this.#providers ??= this.#readProviders();
    return this.#providers;
  }

  provider(key: string): ProviderBlock | undefined {
    return this.providers.find((provider) => provider.key === key);
  }

  /** The `namespace/type` behind a provider's local name. */
  providerSource(name: string): string {
    const requirement = this.#requirements()
      .findLast((body) => body.names.includes(name))
      ?.attribute(name);
    const entries = requirement?.kind === 'object' ? requirement.entries : [];
    const source = literalString(entries.find(([key]) => key === 'source')?.[1]) ?? name;
    return ['hashicorp', ...source.toLowerCase().split('/')].slice(-2).join('/');
  }

  providerType(name: string): string {
    return this.providerSource(name).replace(/.*\//, '');
  }

  #requirements(): Body[] {
    return this.blocks('terraform', 'required_providers')
      .flatMap(({ body }) => body.blocks('required_providers'))
      .map(({ body }) => body);
  }

  #readProviders(): ProviderBlock[] {
    const groups = new Map<string, Block[]>();
    for (const block of this.blocks('provider')) {
      const key = [block.labels[0], bareName(block.body.attribute('alias'))].filter(Boolean).join('.');
      groups.set(key, [...(groups.get(key) ?? []), block]);
    }
    return [...groups].flatMap(([key, blocks]) => {
      const [name = '', alias] = key.split('.');
      const block = merged(blocks);
      return block ? [{ ...block, name, alias, key }] : [];
    });
  }

  #parse(file: SourceFile): readonly Block[] {
    const parse = file.name.endsWith('.json') ? parseJsonSyntax : parseNative;
    const blocks = this.#parsed.get(file) ?? parse(this.parser, file.name, file.text);
    this.#parsed.set(file, blocks);
    return blocks;
  }
}

/** Finds every file that has a block of this type, and a few that have none. */
export function headerPattern(type: string): RegExp {
  return new RegExp(`(?:^|\\*/)[ \\t]*${type}(?![\\w-]|\\s*=)|"${type}"\\s*:\\s*[[{]`, 'm');
}

function merged([first, ...rest]: readonly Block[]): Block | undefined {
  const overrides = rest.filter(({ file }) => isOverrideName(file)).map(({ body }) => body);
  return first && { ...first, body: overrides.reduce(mergeBodies, first.body) };
}
