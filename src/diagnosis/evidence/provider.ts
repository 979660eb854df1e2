import { isRecord } from '../../base/json.ts';
import { createReporter } from '../../base/reporter.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { knownBlocks } from '../../live/broker/block-info.ts';
import { Broker, type ProviderSession } from '../../live/broker/broker.ts';
import { buildPluginArgs, type PluginArgs } from '../../live/override/plugin-args.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { SECRETS_VARIABLE, TOKEN_VARIABLE } from '../../live/protocol.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { identitiesFor } from '../../live/providers/token-source.ts';
import type { Place } from '../../terraform/query/root-scope.ts';
import { type ResolvedConnection, resolveConnection } from './connection.ts';
import { connectionArgsOf } from './connection-args.ts';
import type { EvidenceContext } from './context.ts';

/** What is established about one provider block's connection. Any part may be unknown. */
export interface Inspection extends ResolvedConnection {
  readonly block: KubernetesBlock;
  readonly access: ClusterAccess | undefined;
  /** The token that Terraform gives the block. */
  readonly token: string | undefined;
  /** Present if the block uses a cloud's token. */
  readonly session: ProviderSession | undefined;
  /** The values come from the block's plugin, and not from evaluating the configuration. */
  readonly wasReported: boolean;
}

/** Takes each block's connection from its plugin's request or, if the plugin never ran, from Terraform. */
export function inspectBlocks(
  protections: readonly Protection[],
  context: EvidenceContext,
  startedAt: number,
): Promise<Inspection[]> {
  return Promise.all(
    protections.map(async (protection) => {
      const { block } = protection;
      const session = context.broker.sessions.findLast((each) => each.block === block);
      if (!session) return evaluateBlock(protection, context, startedAt);
      const token = session.renewal.original?.token;
      // A CA that was too long to hand to the plugin can still be evaluated.
      const { access } = session.access ? session : await evaluateBlock(protection, context, startedAt);
      return { block, access, token, session, wasReported: true };
    }),
  );
}

/** `key` is the HCL of an instance's key, for a block with OpenTofu's `for_each`. */
export async function evaluateBlock(
  protection: Protection,
  context: EvidenceContext,
  startedAt: number,
  key?: string,
): Promise<Inspection> {
  const { block } = protection;
  const { module, provider } = block;
  const address = [module.address, `provider.${provider.name}[${key}]`].filter(Boolean).join('.');
  const place = key === undefined ? { module } : { module, block: provider, address };
  const { configuration, env, folder } = context.query.context;
  const unknown = { block, access: undefined, token: undefined, session: undefined, wasReported: false };
  if (!block.dialect)
    return { ...unknown, gap: `tfauth cannot read the ${block.type} provider's connection` };
  const connection = connectionOf(block, block.dialect);
  const logins = identitiesFor(connection.get('token'), block.module, configuration);
  const pluginArgs =
    protection.kind === 'live'
      ? protection.pluginArgs
      : buildPluginArgs(block, connection, logins, configuration);
  const [connectionArgs, sessionFor] = await Promise.all([
    connectionArgsOf(place, connection, context.query),
    sessionFromConfiguration(block, place, pluginArgs, context, startedAt),
  ]);
  const resolved = resolveConnection(connectionArgs, block.dialect, env, folder);
  const hasOwnCredential = resolved.exec ?? resolved.access?.route.clientCertificate;
  return { ...unknown, ...resolved, session: hasOwnCredential ? undefined : sessionFor(resolved) };
}

/** Builds the session that the broker would have had, for a block whose plugin never ran. */
async function sessionFromConfiguration(
  block: KubernetesBlock,
  place: Place,
  pluginArgs: PluginArgs,
  { query, settings }: EvidenceContext,
  startedAt: number,
) {
  const { configuration, env, folder, plan } = query.context;
  const inRoot = (texts: readonly string[]) =>
    Promise.all(texts.map((text) => query.value(text, { module: configuration.root })));
  const [spec, secrets, blocks] = await Promise.all([
    query.value(pluginArgs.spec, place),
    query.value(pluginArgs.secrets ?? 'null', place),
    knownBlocks([{ block, pluginArgs }], configuration, inRoot),
  ]);
  // A separate, silent broker keeps this session out of the run's own sessions and warnings.
  const reporter = createReporter('quiet', process.stderr, env);
  const broker = new Broker({ settings: { ...settings, strict: false }, reporter });
  broker.begin({ startedAt, blocks, usesStoredTokens: plan !== undefined });
  return ({ token, access }: ResolvedConnection) => {
    // A spec in a kubeconfig names no cluster, since client-go tells the plugin of it.
    const { ca, insecure, serverName, proxy } = access?.route ?? {};
    const [cluster, hidden] = pluginArgs.isConstant
      ? [{ host: access?.host, ca, insecure, serverName }, { proxy }]
      : [{}, secrets?.value];
    const whole = isRecord(spec?.value) ? { ...spec.value, ...cluster } : spec?.value;
    return broker.sessionFor({
      spec: spec && Buffer.from(JSON.stringify(whole)).toString('base64'),
      env: { ...env, [TOKEN_VARIABLE]: token, [SECRETS_VARIABLE]: JSON.stringify(hidden) },
      cwd: folder,
      dropsStateOnError: false,
    });
  };
}
