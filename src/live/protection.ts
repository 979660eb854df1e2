import { ALL_CLOUDS, CLOUDS, cloudOf } from '../clouds/registry.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { quote } from '../terraform/hcl/quote.ts';
import { type Expression, expressionsIn, literalString } from '../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from './blocks.ts';
import { type Connection, connectionOf } from './connection.ts';
import { type Dialect, WITHOUT_EXEC } from './dialects.ts';
import { traceEntra } from './entra.ts';
import { buildHandover, type Handover } from './handover.ts';
import { all, any, choose, isEmpty, matches } from './hcl-text.ts';
import { fallbackLogins, traceToken } from './logins.ts';
import { findRivals, type Surroundings } from './rivals.ts';
import { bodyHidesSecret, hidesSecret, spellsOutSecret } from './secrets.ts';

/** How tfauth can protect one provider block. */
export type Protection = { readonly block: KubernetesBlock; readonly reason: string } & (
  | ({ readonly kind: 'live' } & LivePlan)
  /** `retry` can still get a new token by running again; `none` cannot. */
  | { readonly kind: 'retry' | 'none' | 'unneeded' }
);

export type LiveProtection = Extract<Protection, { kind: 'live' }>;

export interface LivePlan {
  readonly dialect: Dialect;
  readonly connection: Connection;
  /** HCL: when the plugin takes over. Otherwise the block behaves as written. */
  readonly condition: string;
  /** Arguments that would switch the plugin off. */
  readonly blanked: readonly string[];
  /** HCL: a kubeconfig may bring an exec plugin of its own. */
  readonly yieldsToKubeconfig: string;
  readonly handover: Handover;
}

export async function decideProtection(
  block: KubernetesBlock,
  configuration: Configuration,
  around: Surroundings,
): Promise<Protection> {
  const { dialect, module } = block;
  const not = (kind: 'retry' | 'none' | 'unneeded', reason: string) => ({ block, kind, reason });
  if (!dialect) return withoutDialect(block);
  const stray = strayArgument(block, dialect);
  const connection = connectionOf(block, dialect);
  const token = connection.get('token');
  const entra = traceEntra(block, connection, configuration);
  if (!token && !entra) {
    const isFromVariable = dialect.readsVariables && cloudOf(around.env.KUBE_TOKEN);
    return isFromVariable
      ? not('retry', 'its token comes from KUBE_TOKEN')
      : not('unneeded', 'it sets no token');
  }
  if (token?.kind === 'literal') {
    return cloudOf(literalString(token))
      ? not('none', 'its token is written out in the configuration')
      : not('unneeded', 'its token is a fixed one');
  }
  if (stray) return not('retry', `tfauth does not know its argument ${stray}`);

  const rivals = await findRivals(connection, dialect, around);
  if ('obstacle' in rivals) return not(token ? 'retry' : 'unneeded', rivals.obstacle);
  const trace = token ? traceToken(token, module, configuration) : { logins: [], certainCloud: undefined };
  // A certificate beats a token, and a username beside one is an error.
  const others = ['client_certificate', 'username', 'password'].flatMap((name) => connection.get(name) ?? []);
  const isCloudToken = ({ text }: Expression) =>
    matches(quote(ALL_CLOUDS.map(({ tokenPattern }) => tokenPattern).join('|')), text);
  const tokenCondition =
    token &&
    all([trace.certainCloud ? 'true' : isCloudToken(token), ...others.map(({ text }) => isEmpty(text))]);
  const hasOtherWay = rivals.noOtherWay === 'false' || Boolean(around.env.KUBE_TOKEN);
  const entraCondition =
    entra && !hasOtherWay && !trace.certainCloud ? all([entra.condition, rivals.noOtherWay]) : undefined;
  if (!tokenCondition && !entraCondition) return not('unneeded', 'it has other credentials');
  const condition = all([
    any([tokenCondition, entraCondition].filter((test) => test !== undefined)),
    ...rivals.guards,
  ]);
  if (wouldCopySecret(connection, condition))
    return not('retry', 'the override would have to copy a secret that is written out');

  const traced = [...trace.logins, ...(entraCondition ? (entra?.logins ?? []) : [])];
  const untracedClouds = trace.certainCloud ? [] : token ? ALL_CLOUDS : [CLOUDS.aks];
  const cloud = trace.certainCloud
    ? choose(condition, quote(trace.certainCloud.name), 'null')
    : entraCondition && `${entraCondition} ? "aks" : null`;
  const logins = [...traced, ...fallbackLogins(configuration, untracedClouds)];
  return {
    block,
    kind: 'live',
    reason: token ? 'an exec plugin renews its token' : 'it gets an Entra token if its cluster uses Entra ID',
    dialect,
    connection,
    condition,
    blanked: [
      'token',
      ...(entraCondition ? ['username', 'password'].filter((name) => connection.get(name)) : []),
      ...(rivals.dropKubeconfig ? [connection.get('config_paths') ? 'config_paths' : 'config_path'] : []),
    ],
    yieldsToKubeconfig: rivals.noOtherWay === 'true' ? 'false' : `!${rivals.noOtherWay}`,
    handover: buildHandover(block, connection, { logins, cloud }, configuration),
  };
}

/** The expressions that may carry a block's token. */
export function tokenExpressions(block: KubernetesBlock): Expression[] {
  const { body } = block.provider;
  if (block.dialect) return [connectionOf(block, block.dialect).get('token') ?? []].flat();
  const carriers = (WITHOUT_EXEC[block.type] ?? ['token', 'kubernetes']).filter((name) =>
    body.names.includes(name),
  );
  const expressions = expressionsIn({ ...body, names: carriers });
  return WITHOUT_EXEC[block.type] || carriers.includes('token')
    ? expressions
    : expressions.filter(mentionsToken);
}

const mentionsToken = ({ text }: Expression) => /token/i.test(text);

function withoutDialect(block: KubernetesBlock): Protection {
  if (tokenExpressions(block).every(({ kind }) => kind === 'literal')) {
    return { block, kind: 'unneeded', reason: 'it sets no token' };
  }
  const reason = WITHOUT_EXEC[block.type]
    ? `the ${block.type} provider takes no exec plugin`
    : `tfauth cannot tell which syntax this ${block.module.providerSource(block.provider.name)} provider takes`;
  return { block, kind: 'retry', reason };
}

function strayArgument({ provider: { body } }: KubernetesBlock, dialect: Dialect): string | undefined {
  if (dialect.nesting === 'block' && body.blocks('kubernetes').length > 1) return 'kubernetes, given twice';
  const attributes = [...dialect.attributes, 'alias', 'version', 'for_each'];
  return body.names.find((name) =>
    dialect.blocks.includes(name)
      ? body.blocks(name).length === 0
      : !attributes.includes(name) || !body.attribute(name),
  );
}

function wouldCopySecret({ container, exec, get }: Connection, condition: string): boolean {
  const isReplaced = condition === 'true';
  const tested = ['token', 'password', 'client_key'].flatMap((name) => get(name) ?? []);
  if (tested.some((expression) => condition.includes(expression.text) && spellsOutSecret(expression)))
    return true;
  if (!container) return !isReplaced && exec.some(({ body }) => bodyHidesSecret(body));
  return 'body' in container
    ? bodyHidesSecret(container.body, isReplaced ? ['exec'] : [])
    : hidesSecret('', container);
}
