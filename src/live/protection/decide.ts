import { cloudOf } from '../../clouds/registry.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { mayBeDeferred } from '../../terraform/config/trace.ts';
import { type Expression, literalString } from '../../terraform/hcl/syntax.ts';
import { type OverrideConditions, overrideConditions } from '../override/conditions.ts';
import { providerText } from '../override/render.ts';
import { tokenExpressions } from '../providers/auth-sources.ts';
import { type KubernetesBlock, whyNoPlugin } from '../providers/blocks.ts';
import { type Connection, connectionOf } from '../providers/connection.ts';
import { unknownArgument, WITHOUT_EXEC } from '../providers/dialects.ts';
import { traceEntra } from '../providers/entra.ts';
import { secretsIn } from '../providers/secrets.ts';
import { checkPrecedence, type HostEnvironment } from './precedence.ts';

/** How tfauth can protect one provider block. */
export type Protection = { readonly block: KubernetesBlock } & Decision;

export type LiveProtection = Extract<Protection, { kind: 'live' }>;

type Decision = { readonly reason: string } & (
  | ({ readonly kind: 'live' } & OverrideConditions)
  /** A `retry` block gets a new token when the command runs again; a `none` block cannot. */
  | { readonly kind: 'retry' | 'none' | 'unneeded' }
);

const retry = (reason: string): Decision => ({ kind: 'retry', reason });
const unneeded = (reason: string): Decision => ({ kind: 'unneeded', reason });

export async function decideProtection(
  block: KubernetesBlock,
  configuration: Configuration,
  hostEnvironment: HostEnvironment,
): Promise<Protection> {
  return { ...(await decide(block, configuration, hostEnvironment)), block };
}

async function decide(
  block: KubernetesBlock,
  configuration: Configuration,
  hostEnvironment: HostEnvironment,
): Promise<Decision> {
  const { dialect } = block;
  if (!dialect) return withoutDialect(block);
  const connection = connectionOf(block, dialect);
  const token = connection.get('token');
  if (token?.kind === 'literal') return withLiteralToken(token);
  const variableToken = dialect.readsVariables ? hostEnvironment.env.KUBE_TOKEN : undefined;
  const entra = variableToken ? undefined : traceEntra(block, connection, configuration);
  if (!token && !entra) {
    return cloudOf(variableToken) ? retry('its token comes from KUBE_TOKEN') : unneeded('it sets no token');
  }

  const notLive = token ? retry : unneeded;
  const noPlugin = whyNoPlugin(block);
  if (noPlugin) return notLive(noPlugin);
  const unknown = unknownArgument(block.provider.body, dialect);
  if (unknown) return notLive(`tfauth does not know its argument ${unknown}`);
  const precedence = await checkPrecedence(connection, dialect, hostEnvironment);
  if ('obstacle' in precedence) return notLive(precedence.obstacle);
  if (dialect.rejectsUnknown === 'any-value' && mayBeUnknown(connection, block, configuration)) {
    return notLive(`the ${block.type} provider fails on an exec plugin while its cluster is not known yet`);
  }

  const conditions = {
    ...overrideConditions({ block, dialect, connection, entra, kubeconfigCheck: precedence, configuration }),
    killsOnFailure:
      dialect.dropsStateOnError && whyNotOnDisk(configuration, hostEnvironment.env, true) !== undefined,
  };
  if (conditions.condition === 'false') return notLive('it has other credentials');
  const text = providerText(block, conditions);
  if (secretsIn(connection).some((secret) => text.includes(secret.text))) {
    return notLive('the override would have to copy a secret that is written out');
  }
  const reason = token
    ? 'an exec plugin renews its token'
    : 'it gets an Entra token if its cluster uses Entra ID';
  return { kind: 'live', reason, ...conditions };
}

function withoutDialect(block: KubernetesBlock): Decision {
  if (tokenExpressions(block).every(({ kind }) => kind === 'literal')) return unneeded('it sets no token');
  if (WITHOUT_EXEC[block.type]) return retry(`the ${block.type} provider takes no exec plugin`);
  const source = block.module.providerSource(block.provider.name);
  return retry(`tfauth cannot tell which syntax this ${source} provider takes`);
}

function withLiteralToken(token: Expression): Decision {
  return cloudOf(literalString(token))
    ? { kind: 'none', reason: 'its token is written out in the configuration' }
    : unneeded('its token is a fixed one');
}

function mayBeUnknown({ get }: Connection, { module }: KubernetesBlock, configuration: Configuration) {
  const names = ['token', 'host', 'cluster_ca_certificate', 'client_certificate'];
  return mayBeDeferred(
    names.flatMap((name) => get(name) ?? []),
    module,
    configuration,
  );
}
