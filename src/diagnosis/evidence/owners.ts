import type { Protection } from '../../live/protection/decide.ts';
import { findImplicitBlocks, type KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  addressOf,
  isResource,
  originsOf,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { type Block, bareName, expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { withoutKeys } from '../../terraform/state/index.ts';

const PROVIDER_ADDRESS = /^(.*?)provider\["(?:[^"]*\/)?([^"/]+\/[^"/]+)"\](?:\.([\w-]+))?/;

/** Adds a block for each provider that has none, so that it is listed and examined like one that has. */
export function withImplicitBlocks(
  protections: readonly Protection[],
  configuration: Configuration,
): Protection[] {
  const known = protections.filter(({ block }) => block.isImplicit).map(({ block }) => sourceOfBlock(block));
  const added = findImplicitBlocks(configuration)
    .filter((block) => !known.includes(sourceOfBlock(block)))
    .map((block): Protection => ({ block, kind: 'unneeded', reason: 'it has no provider block' }));
  return [...protections, ...added];
}

export function sourceOfBlock({ module, provider }: KubernetesBlock): string {
  return module.providerSource(provider.name);
}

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
  // A resource that is found, and belongs to none of the blocks, is another provider's.
  return address !== null && resourceAt(address, configuration) ? [] : [...blocks];
}

/** The block for a resource's address, or for a provider's as in state. */
export function blockOf(
  address: string,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): KubernetesBlock | undefined {
  const [, prefix, source = '', alias] = PROVIDER_ADDRESS.exec(address) ?? [];
  if (prefix === undefined) {
    const found = resourceAt(address, configuration);
    return found && ownerOf(found, blocks, configuration);
  }
  const place = withoutKeys(prefix).replace(/\.$/, '');
  const inPlace = blocks.filter(
    (block) => (block.isImplicit ? '' : block.module.address) === place && block.provider.alias === alias,
  );
  // An old state, or one that the other of Terraform and OpenTofu wrote, may have another namespace.
  return (
    inPlace.find((block) => sourceOfBlock(block) === source.toLowerCase()) ??
    inPlace.find(({ type }) => source.endsWith(`/${type}`))
  );
}

/** The resources and data sources that use a block. */
export function resourcesOf(
  block: KubernetesBlock,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): { module: Module; block: Block }[] {
  return configuration.modules
    .filter((module) => module.key === '' || configuration.callerOf(module))
    .flatMap((module) =>
      ['resource', 'data']
        .flatMap((mode) => module.blocks(mode, `${block.type}_`))
        .map((resource) => ({ module, block: resource })),
    )
    .filter((resource) => ownerOf(resource, blocks, configuration) === block);
}

function ownerOf(
  { block: resource, module }: { module: Module; block: Block },
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): KubernetesBlock | undefined {
  const provider = providerOf(resource, module, configuration).block;
  if (provider) return blocks.find((block) => block.provider === provider);
  const name = bareName(resource.body.attribute('provider')) ?? resource.labels[0]?.replace(/_.*/, '') ?? '';
  return blocks.find((block) => block.isImplicit && sourceOfBlock(block) === module.providerSource(name));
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
