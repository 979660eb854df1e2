import { cloudOf } from '../../clouds/registry.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { mayBeDeferred } from '../../terraform/config/trace.ts';
import { type Expression, literalString } from '../../terraform/hcl/syntax.ts';
import { type OverrideConditions, overrideConditions } from '../override/conditions.ts';
import type { PluginArgs } from '../override/plugin-args.ts';
import { pluginLines } from '../override/render.ts';
import { tokenExpressions } from '../providers/auth-sources.ts';
import { type KubernetesBlock, whyNoPlugin } from '../providers/blocks.ts';
import { type Connection, connectionOf } from '../providers/connection.ts';
import { unknownArgument, WITHOUT_EXEC } from '../providers/dialects.ts';
import { traceEntra } from '../providers/entra.ts';
import { connectionWithout, withheldIn } from '../providers/literal-tokens.ts';
import { secretsIn } from '../providers/secrets.ts';
import { checkPrecedence, type HostEnvironment } from './precedence.ts';

/** How tfauth can protect one provider block. */
export type Protection = { readonly block: KubernetesBlock } & Decision;

export type LiveProtection = Extract<Protection, { kind: 'live' }>;

type Decision = { readonly reason: string } & (Live | NotLive);

interface NotLive {
  /** A `retry` block gets a new token when the command runs again; a `none` block cannot. */
  readonly kind: 'retry' | 'none' | 'unneeded';
  /** `--strict` does not stop for it. */
  readonly isTolerated?: true;
}

interface Live {
  readonly kind: 'live';
  readonly pluginArgs: PluginArgs;
  /** The body of its override. Empty where a variable alone leads the provider to the plugin. */
  readonly lines: readonly string[];
  /** Present if the plugin takes the place of the block's own `token`. */
  readonly conditions?: OverrideConditions | undefined;
  /** The kubeconfigs that it reads through a private copy. */
  readonly copies?: readonly KubeconfigCopy[];
  /** HCL that is false if the block turns out to need nothing. */
  readonly isNeeded?: string | undefined;
  /** What it gets if the override cannot be used after all. */
  readonly otherwise: NotLive;
}

/** Kubeconfig files, and what makes a provider read their private copies instead. */
export interface KubeconfigCopy {
  /** What the provider is given: the copies, and the files among them that need none. */
  readonly paths: readonly string[];
  readonly files: readonly { readonly original: string; readonly copy: string }[];
  /** The variable that is to name the copies. Without one, the override names them. */
  readonly variable?: string | undefined;
  /** Where relative paths in the files start, if that is not their own folder. */
  readonly folder?: string | undefined;
  readonly pluginArgs: PluginArgs;
  /** Each copy holds only the replaced users, and stands before its original in `paths`. */
  readonly isPartial: boolean;
  /** No token that the files hold now is from outside the configuration. */
  readonly isWritten: boolean;
  /** The plugin's spec for a token in the files, less the cluster. */
  specFor(token: string): Readonly<Record<string, unknown>>;
}

export const COPIES_SECRET = 'the override would have to copy a secret that is written out';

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
  const written = connectionOf(block, dialect);
  const token = written.get('token');
  const isLiteral = token?.kind === 'literal';
  if (isLiteral && !cloudOf(literalString(token))) return unneeded('its token is a fixed one');
  const withheld = token ? withheldIn(token) : new Map<string, string>();
  const connection = connectionWithout(written, withheld, block.module);
  const variableToken = dialect.readsVariables ? hostEnvironment.env.KUBE_TOKEN : undefined;
  const entra = variableToken ? undefined : traceEntra(block, connection, configuration);
  if (!token && !entra) {
    return cloudOf(variableToken) ? retry('its token comes from KUBE_TOKEN') : unneeded('it sets no token');
  }

  const otherwise = { kind: isLiteral ? 'none' : 'retry' } as const;
  const notLive = (reason: string) => (token ? { ...otherwise, reason } : unneeded(reason));
  const noPlugin = whyNoPlugin(block);
  if (noPlugin) return notLive(noPlugin);
  const unknown = unknownArgument(block.provider.body, dialect);
  if (unknown) return notLive(`tfauth does not know its argument ${unknown}`);
  const precedence = await checkPrecedence(connection, dialect, hostEnvironment);
  if ('obstacle' in precedence) return notLive(precedence.obstacle);
  if (dialect.rejectsUnknown === 'any-value' && mayBeUnknown(connection, block, configuration)) {
    return notLive(`the ${block.type} provider fails on an exec plugin while its cluster is not known yet`);
  }

  const facts = { block, dialect, connection, entra, configuration, withheld, isLiteral };
  const conditions = {
    ...overrideConditions({ ...facts, kubeconfigCheck: precedence }),
    killsOnFailure:
      dialect.dropsStateOnError && whyNotOnDisk(configuration, hostEnvironment.env, true) !== undefined,
  };
  if (conditions.condition === 'false') return notLive('it has other credentials');
  const lines = pluginLines(conditions);
  const leaksToken = [...withheld.values()].some((each) => lines.some((line) => line.includes(each)));
  if (leaksToken || copiesSecret(lines, secretsIn(connection))) return notLive(COPIES_SECRET);
  const reason = token
    ? 'an exec plugin renews its token'
    : 'it gets an Entra token if its cluster uses Entra ID';
  return { kind: 'live', reason, pluginArgs: conditions.pluginArgs, lines, conditions, otherwise };
}

function withoutDialect(block: KubernetesBlock): Decision {
  if (tokenExpressions(block).every(({ kind }) => kind === 'literal')) return unneeded('it sets no token');
  if (WITHOUT_EXEC[block.type]) return retry(`the ${block.type} provider takes no exec plugin`);
  const source = block.module.providerSource(block.provider.name);
  return retry(`tfauth cannot tell which syntax this ${source} provider takes`);
}

/** Whether the lines of an override would copy a secret that is written out. Terraform prints source in its errors. */
export function copiesSecret(lines: readonly string[], secrets: readonly Expression[]): boolean {
  return secrets.some((secret) => lines.some((line) => line.includes(secret.text)));
}

function mayBeUnknown({ get }: Connection, { module }: KubernetesBlock, configuration: Configuration) {
  const names = ['token', 'host', 'cluster_ca_certificate', 'client_certificate'];
  return mayBeDeferred(
    names.flatMap((name) => get(name) ?? []),
    module,
    configuration,
  );
}
