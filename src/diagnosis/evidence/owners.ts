import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  addressOf,
  isResource,
  originsOf,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import type { Block } from '../../terraform/hcl/syntax.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { withoutKeys } from '../../terraform/state/index.ts';

const PROVIDER_ADDRESS = /^(.*?)provider\["[^"]*\/([^"/]+)"\](?:\.([\w-]+))?/;

/** The provider blocks that an error can have come through: one if its address identifies it, or else all. */
export function blocksBehind(
  { address: written, addressIsPartial }: Diagnostic,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): KubernetesBlock[] {
  // Without its module, an address may name another resource than the one that failed.
  const address = addressIsPartial && configuration.modules.length > 1 ? null : written;
  const owner = address === null ? undefined : blockOf(address, blocks, configuration);
  if (owner) return [owner];
  // A resource that is found, but has no provider block, is configured by the environment alone.
  return address !== null && resourceAt(address, configuration) ? [] : [...blocks];
}

/** The block for a resource's address, or for a provider's as in state. */
export function blockOf(
  address: string,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): KubernetesBlock | undefined {
  const [, prefix, type, alias] = PROVIDER_ADDRESS.exec(address) ?? [];
  if (prefix !== undefined) {
    const place = withoutKeys(prefix).replace(/\.$/, '');
    return blocks.find(
      (block) => block.module.address === place && block.type === type && block.provider.alias === alias,
    );
  }
  const found = resourceAt(address, configuration);
  const provider = found && providerOf(found.block, found.module, configuration).block;
  return blocks.find((block) => block.provider === provider);
}

/** The resource or data block behind an address. */
export function resourceAt(
  address: string,
  { modules }: Configuration,
): { module: Module; block: Block } | undefined {
  const [, path = '', mode = 'resource', ...labels] =
    /^((?:module\.[^.]+\.)*)(?:(data|ephemeral)\.)?([^.]+)\.([^.]+)$/.exec(withoutKeys(address)) ?? [];
  const module =
    labels.length > 0 ? modules.find((each) => each.address === path.replace(/\.$/, '')) : undefined;
  try {
    const block = module?.block(mode, ...labels);
    return module && block && { module, block };
  } catch {
    // The file with the resource does not parse.
    return undefined;
  }
}

/** The addresses of the data sources that feed the blocks' arguments. */
export function dataSourcesOf(blocks: readonly KubernetesBlock[], configuration: Configuration): string[] {
  return sourcesOfBlocks(blocks, configuration, ['data']);
}

export function sourcesOfBlocks(
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
  modes: readonly ResourceOrigin['mode'][],
): string[] {
  const origins = blocks.flatMap(({ provider, module }) =>
    originsOf(expressionsIn(provider.body), module, configuration),
  );
  return [
    ...new Set(
      origins
        .filter(isResource)
        .filter(({ mode }) => modes.includes(mode))
        .map(addressOf),
    ),
  ];
}
