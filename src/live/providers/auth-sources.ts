import { type Configuration, callersOf } from '../../terraform/config/index.ts';
import {
  addressOf,
  isResource,
  type Origin,
  originsOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import { tokenExpressions } from '../protection/decide.ts';
import type { KubernetesBlock } from './blocks.ts';
import { clusterCloudOf, tokenSourceOf } from './token-source.ts';

/** The data sources that a block's token comes from, and the clouds' own that feed any of its arguments. */
export function authSources(
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
): ResourceOrigin[] {
  const found = blocks.flatMap((block) => [
    ...tokenOrigins(block, configuration).filter(isResource),
    ...originsOf(expressionsIn(block.provider.body), block.module, configuration)
      .filter(isResource)
      .filter((origin) => tokenSourceOf(origin) ?? clusterCloudOf(origin)),
  ]);
  const data = found.filter(({ mode }) => mode === 'data');
  return [...new Map(data.map((origin) => [addressOf(origin), origin])).values()];
}

export function tokenOrigins(block: KubernetesBlock, configuration: Configuration): Origin[] {
  return originsOf(tokenExpressions(block), block.module, configuration);
}

/** Whether its address needs the key of a module's instance. */
export function isInRepeatedModule(
  { module }: Pick<ResourceOrigin, 'module'>,
  configuration: Configuration,
): boolean {
  return callersOf(module, configuration).some(({ call }) =>
    call.body.names.some((name) => name === 'count' || name === 'for_each'),
  );
}
