import type { Diagnostic } from '../diagnosis/diagnostic.ts';
import type { KubernetesBlock } from '../live/blocks.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { withoutKeys } from '../terraform/state.ts';
import { providerOf } from '../terraform/trace.ts';

const PROVIDER_ADDRESS = /^(.*?)provider\["[^"]*\/([^"/]+)"\](?:\.([\w-]+))?/;

/** The provider blocks that an error can have come through: one where its address tells, else all. */
export function blocksBehind(
  { address }: Diagnostic,
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): KubernetesBlock[] {
  const owner = address === null ? undefined : blockOf(address, blocks, configuration);
  return owner ? [owner] : [...blocks];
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
  const [, path = '', mode = 'resource', ...labels] =
    /^((?:module\.[^.]+\.)*)(?:(data|ephemeral)\.)?([^.]+)\.([^.]+)$/.exec(withoutKeys(address)) ?? [];
  const module = configuration.modules.find((each) => each.address === path.replace(/\.$/, ''));
  try {
    const resource = module?.block(mode, ...labels);
    const provider = module && resource && providerOf(resource, module, configuration).block;
    return blocks.find((block) => block.provider === provider);
  } catch {
    // The file with the resource does not parse.
    return undefined;
  }
}
