import { delimiter } from 'node:path';
import { type Environment, firstSet } from '../base/environment.ts';
import { quote } from '../terraform/hcl/quote.ts';
import { constantValue, type Expression, literalString } from '../terraform/hcl/syntax.ts';
import type { Connection } from './connection.ts';
import type { Dialect } from './dialects.ts';
import { any, hasNoItems, isEmpty, isFalse, matches } from './hcl-text.ts';
import type { KubeconfigFacts } from './kubeconfig.ts';

/** What the override must know of the machine: an exec plugin yields to credentials that a token would beat. */
export interface Surroundings {
  readonly env: Environment;
  /** Undefined when none of the files exists. */
  kubeconfigs(
    paths: readonly string[],
    context: string | undefined | { any: true },
  ): Promise<KubeconfigFacts | undefined>;
  /** The value of an argument, where Terraform has been asked for it. */
  evaluated?(expression: Expression): Promise<{ value: unknown } | undefined>;
}

export type Rivals =
  | { readonly obstacle: string }
  | {
      /** Tests, in HCL, that no rival is in play when the provider starts. */
      readonly guards: readonly string[];
      /** The kubeconfig's token would beat the plugin, and the block needs nothing else from the file. */
      readonly dropKubeconfig: boolean;
      /** A test, in HCL, that a block with no secret of its own has no other way in either. */
      readonly noOtherWay: string;
    };

const CREDENTIAL_VARIABLES = ['KUBE_CLIENT_CERT_DATA', 'KUBE_USER', 'KUBE_USERNAME', 'KUBE_PASSWORD'];
const OUTRANKING_KEYS = 'client-certificate(-data)?|username|password|auth-provider|tokenFile|as';
const ROUTING_KEYS = 'proxy-url|tls-server-name|insecure-skip-tls-verify';

export async function findRivals(
  connection: Connection,
  dialect: Dialect,
  around: Surroundings,
): Promise<Rivals> {
  const variable = CREDENTIAL_VARIABLES.find((name) => dialect.readsVariables && around.env[name]);
  if (variable) return { obstacle: `${variable} is set, and would switch an exec plugin off` };

  const known = async (name: string) => {
    const expression = connection.get(name);
    return expression
      ? (constantValue(expression) ?? (await around.evaluated?.(expression)))
      : { value: undefined };
  };
  const loads = await known('load_config_file');
  const loadsByDefault = !/^(false|0)$/.test(around.env.KUBE_LOAD_CONFIG_FILE ?? '');
  if (
    dialect.defaultKubeconfig === 'unless-exec' &&
    loads &&
    /^(false|0)$/.test(`${loads.value ?? loadsByDefault}`)
  ) {
    return { guards: [], dropKubeconfig: false, noOtherWay: 'true' };
  }

  const [path, paths] = [await known('config_path'), await known('config_paths')];
  const written = [path?.value, paths?.value].flat().filter((item): item is string => Boolean(item));
  const ambient = ambientPaths(dialect, around.env);
  const facts = await around.kubeconfigs(
    written.length > 0 ? written : ambient,
    contextOf(connection, around.env),
  );
  // Once the block's own kubeconfig is dropped, some providers fall back on the environment's.
  const fallsBack =
    ambient.length > 0 && (dialect.emptyIsUnset || dialect.variablesWin || written.length > 0);
  const canDrop =
    dialect.defaultKubeconfig === 'unless-exec' ||
    !(fallsBack || dialect.defaultKubeconfig || around.env.KUBE_CONFIG_PATHS);
  const verdict = facts ? judge(facts, connection, dialect, canDrop) : 'harmless';

  const unloaded = loads ? [] : [isFalse(connection.get('load_config_file')?.text ?? '')];
  if (typeof verdict === 'object' && unloaded.length === 0) return verdict;
  const computedPath = path ? undefined : connection.get('config_path')?.text;
  const computedPaths = paths ? [] : [hasNoItems(connection.get('config_paths')?.text ?? '')];
  const standsAlone = canDrop && ['host', 'cluster_ca_certificate'].every((name) => connection.get(name));
  const unlessUnloaded = (test: string) => any([...unloaded, test]);
  const hasCredentials = facts && (facts.outranks || facts.hasToken || facts.hasExec);
  return {
    guards: [
      ...(typeof verdict === 'object' ? unloaded : []),
      ...(computedPath ? [unlessUnloaded(isHarmless(computedPath, standsAlone, dialect))] : []),
      ...computedPaths.map(unlessUnloaded),
    ],
    dropKubeconfig:
      !dialect.defaultKubeconfig && (verdict === 'drop' || (standsAlone && computedPath !== undefined)),
    noOtherWay: hasCredentials
      ? any(unloaded)
      : computedPath
        ? unlessUnloaded(isEmpty(computedPath))
        : 'true',
  };
}

function judge(facts: KubeconfigFacts, connection: Connection, dialect: Dialect, canDrop: boolean) {
  if (facts.outranks)
    return { obstacle: 'it also loads a kubeconfig whose own credentials may outrank the token' };
  if (!facts.hasToken && dialect.defaultKubeconfig !== 'unless-exec') return 'harmless';
  const needed = facts.supplies.find((name) => !connection.get(name));
  if (needed)
    return { obstacle: `it takes ${needed} from a kubeconfig that cannot be loaded beside an exec plugin` };
  return canDrop
    ? 'drop'
    : { obstacle: 'the environment names a kubeconfig whose token would beat an exec plugin' };
}

/** Only Terraform knows a computed path, so the override reads the file itself, every context of it. */
function isHarmless(path: string, isDropped: boolean, dialect: Dialect): string {
  if (!isDropped && dialect.defaultKubeconfig) return isEmpty(path);
  const keys = quote(`(^|[\\s{,"])(${OUTRANKING_KEYS}|${isDropped ? ROUTING_KEYS : 'token'})"?\\s*:`);
  const text = `file(pathexpand(${path}))`;
  return any([isEmpty(path), `(can(${text}) && !${matches(keys, text)})`]);
}

function ambientPaths(dialect: Dialect, env: Environment): string[] {
  const named = firstSet(env, ...dialect.kubeconfigVariables)?.split(delimiter);
  return named?.filter(Boolean) ?? (dialect.defaultKubeconfig ? ['~/.kube/config'] : []);
}

function contextOf(connection: Connection, env: Environment): string | undefined | { any: true } {
  const context = connection.get('config_context');
  const picksParts = ['config_context_auth_info', 'config_context_cluster'].some((name) =>
    connection.get(name),
  );
  if (picksParts || firstSet(env, 'KUBE_CTX_AUTH_INFO', 'KUBE_CTX_CLUSTER')) return { any: true };
  return context ? (literalString(context) ?? { any: true }) : firstSet(env, 'KUBE_CTX');
}
