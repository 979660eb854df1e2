import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { TfauthError } from '../../base/errors.ts';
import { groupBy } from '../../base/groups.ts';
import { overrideName } from '../../live/override/name.ts';
import { argumentsText } from '../../live/override/render.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { parseConfiguration, type Sources } from '../../terraform/config/index.ts';
import { object } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { type Body, type Expression, mergeBodies, type NestedBlock } from '../../terraform/hcl/syntax.ts';
import type { Run } from '../context.ts';
import { flavourOf, type LoadedConfiguration } from '../prepare/read-configuration.ts';
import { connectionArguments } from './unknown-arguments.ts';

/** What one provider block plans with, in place of the values that the plan does not know. */
export interface StoredHost {
  readonly block: KubernetesBlock;
  /** The arguments. */
  readonly names: readonly string[];
  /** By the key of the block's instance, which is empty without `for_each`, and then by the argument's name. */
  readonly values: Readonly<Record<string, unknown>>;
  /** The block can go back to what the user wrote. Otherwise it serves only a plan. */
  readonly fallsBack: boolean;
  /** The deferred data sources. */
  readonly sources: readonly string[];
  /** The managed resources that are its cluster. */
  readonly clusters: readonly string[];
}

/**
 * The stored hosts of one attempt. The values, of which some are keys, lie in a private file. The override reads
 * that for as long as it exists, and otherwise gives what the user wrote.
 */
export class StoredHosts {
  readonly #fileName = `${randomUUID()}.json`;
  readonly #path: string;

  constructor(
    readonly hosts: readonly StoredHost[],
    /** The files that the hosts were worked out from. */
    private readonly sources: Sources,
    private readonly run: Run,
  ) {
    this.#path = run.scratch.path(this.#fileName);
  }

  get note(): string {
    const sources = [...new Set(this.hosts.flatMap((host) => host.sources))].join(', ');
    return `the host from ${sources} is not known until apply; planning with the one in the state, which its cloud confirms`;
  }

  /** Adds an override to each block's module, on which the plugin's override then builds. */
  readonly amend = async (loaded: LoadedConfiguration): Promise<LoadedConfiguration> => {
    const { run } = this;
    const { sources } = loaded;
    if (!sources || textOf(sources) !== textOf(this.sources))
      throw new TfauthError('the configuration changed while tfauth was planning. Run the command again.');
    run.scratch.write(this.#fileName, JSON.stringify(this.hosts.map(({ values }) => values)));
    const blocks = this.hosts.map((host, at) => ({
      block: host.block,
      body: bodyOf(host, `jsondecode(file(${quote(this.#path)}))[${at}]`),
    }));
    const byModule = groupBy(blocks, ({ block }) => block.module.key);
    const modules = sources.modules.map((module) => {
      const own = byModule.get(module.key);
      const name = overrideName(module.files.map((file) => file.name));
      return own ? { ...module, files: [...module.files, { name, text: argumentsText(own) }] } : module;
    });
    const configuration = await parseConfiguration({ ...sources, modules }, await flavourOf(run, sources));
    return { ...loaded, configuration };
  };

  /** From now on each block has the values that the user wrote. */
  withdraw(): void {
    rmSync(this.#path, { force: true });
  }
}

function textOf({ modules }: Sources): string {
  return JSON.stringify(modules.map(({ key, files }) => [key, files.map(({ name, text }) => [name, text])]));
}

/** What the override sets in the block. `stored` is HCL for the host's values. */
export function bodyOf(
  { block, names, fallsBack }: Pick<StoredHost, 'block' | 'names' | 'fallsBack'>,
  stored: string,
): Body {
  const { container, exec = [] } = block.dialect ? connectionOf(block, block.dialect) : {};
  const instance = `${stored}[${block.provider.body.names.includes('for_each') ? 'each.key' : '""'}]`;
  const changed = connectionArguments(block)
    .filter(({ name }) => names.includes(name))
    .map(({ name, expression }) => {
      const value = `${instance}[${quote(name)}]`;
      // Naming the user's expression also makes the provider wait for it at apply, as it would have.
      return [name, fallsBack ? `try(${value}, ${expression.text})` : value] as const;
    });
  const own = changed.filter(([name]) => !name.startsWith('exec.'));
  if (container && !('body' in container))
    return bodyWith([['kubernetes', `merge(${container.text}, ${object(own)})`]]);
  const inExec = changed.flatMap(([name, text]) =>
    name.startsWith('exec.') ? [[name.slice(5), text] as const] : [],
  );
  const plugins = exec.map((plugin) => ({ ...plugin, body: mergeBodies(plugin.body, bodyWith(inExec)) }));
  const body = bodyWith(own, inExec.length > 0 ? { exec: plugins } : {});
  return container
    ? bodyWith([], { kubernetes: [{ ...container, body: mergeBodies(container.body, body) }] })
    : body;
}

function bodyWith(
  attributes: readonly (readonly [name: string, text: string])[],
  blocks: Readonly<Record<string, readonly NestedBlock[]>> = {},
): Body {
  const byName = new Map(
    attributes.map(([name, text]): [string, Expression] => [name, { kind: 'other', text, parts: [] }]),
  );
  return {
    names: [...byName.keys(), ...Object.keys(blocks)],
    attribute: (name) => byName.get(name),
    blocks: (name) => blocks[name] ?? [],
  };
}
