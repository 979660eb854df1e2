import { ALL_CLOUDS, CLOUDS, cloudOf } from '../../clouds/registry.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { originsOf } from '../../terraform/config/trace.ts';
import {
  all,
  any,
  choose,
  type Entries,
  hasNoItems,
  isEmpty,
  isTrue,
  matches,
  not,
} from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { WITHHELD_TOKEN } from '../protocol.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import type { Connection } from '../providers/connection.ts';
import { type Dialect, KUBECONFIG_ARGUMENTS } from '../providers/dialects.ts';
import type { EntraTrace } from '../providers/entra.ts';
import type { Withheld } from '../providers/literal-tokens.ts';
import { fallbackIdentities, type TokenTrace, traceToken } from '../providers/token-source.ts';
import { buildPluginArgs, fits, type PluginArgs } from './plugin-args.ts';

/** How the plugin takes the place of a block's token. The tests are HCL, decided as the provider starts. */
export interface OverrideConditions {
  readonly dialect: Dialect;
  readonly connection: Connection;
  /** The block has a cloud's token. */
  readonly hasCloudToken: string;
  /** No other credential of the block would switch the plugin off. */
  readonly hasNoConflict: string;
  /** The plugin replaces the token. Otherwise the block behaves as written. */
  readonly condition: string;
  /** The plugin is declared. Where `condition` is false, the block's other credentials switch it off. */
  readonly declaresPlugin: string;
  /** New values for the arguments that would switch the plugin off. */
  readonly changes: Entries;
  readonly pluginArgs: PluginArgs;
  /** Kill the provider if the plugin fails: it would drop state, and the override may be run without tfauth. */
  readonly killsOnFailure?: boolean | undefined;
}

/** Each part is a test in HCL, for Terraform to decide as the provider starts. */
export interface KubeconfigCheck {
  /** No kubeconfig would switch the plugin off, or the one that would can be dropped. */
  readonly isClear: string;
  readonly dropsKubeconfig: string;
  /** A kubeconfig may log the block in when it has no secret of its own. */
  readonly mayLogIn: string;
}

interface BlockFacts {
  readonly block: KubernetesBlock;
  readonly dialect: Dialect;
  readonly connection: Connection;
  readonly entra: EntraTrace | undefined;
  readonly kubeconfigCheck: KubeconfigCheck;
  readonly configuration: Configuration;
  readonly withheld: Withheld;
  /** The token is a cloud's, written out, and nothing else. */
  readonly isLiteral: boolean;
}

export const CREDENTIAL_ARGUMENTS = ['client_certificate', 'username', 'password'];
const CLOUD_TOKENS = ALL_CLOUDS.map(({ tokenPattern }) => tokenPattern);

/** HCL. The placeholder of a token that is written out counts as that token. */
export function isCloudToken(text: string, withheld?: Withheld): string {
  const patterns = withheld?.size ? [...CLOUD_TOKENS, `^${WITHHELD_TOKEN}`] : CLOUD_TOKENS;
  return matches(quote(patterns.join('|')), text);
}

export function overrideConditions(facts: BlockFacts): OverrideConditions {
  const { block, dialect, connection, entra, kubeconfigCheck, configuration, withheld, isLiteral } = facts;
  const token = connection.get('token');
  const trace = token && traceToken(token, block.module, configuration);
  const certainly = isLiteral ? 'true' : trace?.certain?.when;
  const hasCloudToken = certainly ?? (token ? isCloudToken(token.text, withheld) : 'false');
  const isEntra = entra && !certainly ? all([entra.condition, not(kubeconfigCheck.mayLogIn)]) : 'false';
  const hasOnlyToken = hasNoOtherCredential(connection);
  // A token that is too long for the plugin's environment stays with the provider.
  const isPassable = token && !certainly ? isTrue(fits(token.text)) : 'true';
  const condition = all([
    any([all([hasCloudToken, isPassable, hasOnlyToken]), isEntra]),
    kubeconfigCheck.isClear,
  ]);

  const possibleClouds = isLiteral
    ? [...withheld.values()].flatMap((each) => cloudOf(each) ?? [])
    : ALL_CLOUDS;
  const untracedClouds = trace?.certain ? [] : token ? possibleClouds : [CLOUDS.aks];
  const identities = [
    ...(trace?.identities ?? []),
    ...(entra && isEntra !== 'false' ? entra.identities : []),
    ...fallbackIdentities(configuration, untracedClouds),
  ];
  // The cloud to mint for when no token reaches the plugin.
  const cloud = trace?.certain
    ? choose(condition, quote(trace.certain.cloud.name), 'null')
    : choose(isEntra, quote(CLOUDS.aks.name), 'null');
  return {
    dialect,
    connection,
    hasCloudToken,
    hasNoConflict: all([hasOnlyToken, kubeconfigCheck.isClear]),
    condition,
    declaresPlugin: dialect.rejectsUnknown ? any([not(mustYield(facts, trace)), condition]) : condition,
    changes: changesFor(facts, condition, isEntra),
    pluginArgs: { ...buildPluginArgs(block, connection, { identities, cloud }, configuration), withheld },
  };
}

/**
 * HCL: the plugin would displace the user's own, or the block has no credential to replace. Only then does its
 * declaration depend on the condition, which may be unknown at plan: some providers fail on an unknown plugin.
 */
function mustYield(
  { block, connection, entra, kubeconfigCheck, configuration }: BlockFacts,
  trace?: TokenTrace,
) {
  const token = connection.get('token');
  const isInput =
    token &&
    block.module === configuration.root &&
    originsOf([token], block.module, configuration).every(({ mode }) => mode === 'variable');
  return any([
    hasOwnPlugin(connection),
    kubeconfigCheck.mayLogIn,
    isInput && !entra ? isEmpty(token.text) : not(trace?.certain?.when ?? 'true'),
  ]);
}

/** HCL: the block has an `exec` of its own. */
export function hasOwnPlugin(connection: Connection): string {
  const exec = connection.get('exec');
  return any([
    exec ? `can(${exec.text}.command)` : 'false',
    ...connection.exec.map(({ dynamic }) => (dynamic ? not(hasNoItems(dynamic.forEach.text)) : 'true')),
  ]);
}

function changesFor(
  { connection, dialect, kubeconfigCheck }: BlockFacts,
  condition: string,
  isEntra: string,
): Entries {
  // Use "", because null would make the provider fall back on KUBE_TOKEN and the like.
  const change = (name: string, when: string, value = '""') =>
    [name, choose(when, value, connection.get(name)?.text ?? 'null')] as const;
  const written = (names: readonly string[]) => names.filter((name) => connection.get(name));
  const drops = all([condition, kubeconfigCheck.dropsKubeconfig]);
  const dropped = dialect.hasLoadSwitch
    ? [change('load_config_file', drops, 'false')]
    : written(KUBECONFIG_ARGUMENTS).map((name) => change(name, drops, 'null'));
  return [
    change('token', condition),
    ...written(isEntra === 'false' ? [] : ['username', 'password']).map((name) => change(name, condition)),
    ...(drops === 'false' ? [] : dropped),
  ];
}

/** HCL: the block sets no credential beside its token. */
export function hasNoOtherCredential(connection: Connection): string {
  const others = CREDENTIAL_ARGUMENTS.flatMap((name) => connection.get(name) ?? []);
  return all(others.map(({ text }) => isEmpty(text)));
}
