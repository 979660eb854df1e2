import { type Configuration, callersOf } from '../../terraform/config/index.ts';
import {
  addressOf,
  isResource,
  type Origin,
  originsOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { type Expression, expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from './blocks.ts';
import { connectionOf } from './connection.ts';
import { WITHOUT_EXEC } from './dialects.ts';
import { clusterCloudOf, tokenSourceOf } from './token-source.ts';

/** The data sources behind a block's token, and the clouds' token and cluster sources behind any of its arguments. */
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

/** The expressions that may carry a block's token. */
export function tokenExpressions(block: KubernetesBlock): Expression[] {
  if (block.dialect) return [connectionOf(block, block.dialect).get('token') ?? []].flat();
  const { body } = block.provider;
  const inArguments = (names: readonly string[]) => expressionsIn({ ...body, names });
  const carriers = WITHOUT_EXEC[block.type];
  if (carriers) return inArguments(carriers);
  const nested = [
    ...inArguments(['kubernetes']),
    ...body.blocks('kubernetes').map((it) => it.body.attribute('token')),
  ];
  const mentionsToken = (it: Expression | undefined): it is Expression => /token/i.test(it?.text ?? '');
  return [...inArguments(['token']), ...new Set(nested.filter(mentionsToken))];
}

/** Whether the origin lies in a module with `count` or `for_each`, so that its address needs an instance key. */
export function isInRepeatedModule(
  { module }: Pick<ResourceOrigin, 'module'>,
  configuration: Configuration,
): boolean {
  return callersOf(module, configuration).some(({ call }) =>
    call.body.names.some((name) => name === 'count' || name === 'for_each'),
  );
}
