import { delimiter } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import type { Kubeconfig } from '../../kubernetes/kubeconfig.ts';
import {
  all,
  any,
  hasNoItems,
  isEmpty,
  isFalse,
  isSet,
  isTrue,
  matches,
  not,
} from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { constantValue, literalString } from '../../terraform/hcl/syntax.ts';
import type { KubeconfigCheck } from '../override/conditions.ts';
import type { Connection } from '../providers/connection.ts';
import type { Dialect } from '../providers/dialects.ts';

/** The variables and kubeconfig files that decide which credential a provider uses. */
export interface HostEnvironment {
  readonly env: Environment;
  /** Merges the files. Returns undefined when none of them exists. */
  kubeconfig(paths: readonly string[]): Promise<Kubeconfig | undefined>;
}

export function hostEnvironmentOf(folder: string, env: Environment): HostEnvironment {
  return {
    env,
    async kubeconfig(paths) {
      const files = paths.map((path) => resolveUserPath(path, folder, env)).filter(readOptional);
      if (files.length === 0) return undefined;
      return (await import('../../kubernetes/kubeconfig.ts')).readKubeconfig(files);
    },
  };
}

export const CREDENTIAL_VARIABLES = ['KUBE_CLIENT_CERT_DATA', 'KUBE_USER', 'KUBE_USERNAME', 'KUBE_PASSWORD'];

/**
 * Checks that an exec plugin can replace the block's token. A token outranks most credentials, whereas a plugin
 * yields to all of them, so the block must have no other.
 */
export async function checkPrecedence(
  connection: Connection,
  dialect: Dialect,
  hostEnvironment: HostEnvironment,
): Promise<KubeconfigCheck | Obstacle> {
  const variable = CREDENTIAL_VARIABLES.find((name) => dialect.readsVariables && hostEnvironment.env[name]);
  if (variable) return { obstacle: `${variable} is set, and would switch an exec plugin off` };
  if (connection.isAlwaysSet('client_certificate')) {
    return { obstacle: 'it also sets a client certificate, which would switch an exec plugin off' };
  }
  return checkKubeconfigs(connection, dialect, hostEnvironment);
}

interface Obstacle {
  readonly obstacle: string;
}

/** What the kubeconfigs that a block may load would add to its connection. */
interface KubeconfigFacts {
  /** One has credentials that beat a token, or that switch an exec plugin off and cannot be dropped. */
  readonly outranks: boolean;
  readonly hasToken: boolean;
  readonly hasExec: boolean;
  /** The provider arguments that their clusters supply. */
  readonly supplies: readonly string[];
}

const CLUSTER_KEYS: Readonly<Record<string, string>> = {
  server: 'host',
  'certificate-authority': 'cluster_ca_certificate',
  'certificate-authority-data': 'cluster_ca_certificate',
  'insecure-skip-tls-verify': 'insecure',
  'proxy-url': 'proxy_url',
  'tls-server-name': 'tls_server_name',
};
/** Stands for a context whose name only Terraform can compute. */
export const ANY_CONTEXT = Symbol();
const CONTEXT_PARTS = ['config_context_auth_info', 'config_context_cluster'];
const CONTEXT_PART_VARIABLES = ['KUBE_CTX_AUTH_INFO', 'KUBE_CTX_CLUSTER'];

const OUTRANKING_KEYS = 'client-certificate(-data)?|username|password|auth-provider|tokenFile|as';
const ROUTING_KEYS = 'proxy-url|tls-server-name|insecure-skip-tls-verify';

/** Checks whether a kubeconfig that the block may load would switch an exec plugin off. */
async function checkKubeconfigs(
  connection: Connection,
  dialect: Dialect,
  hostEnvironment: HostEnvironment,
): Promise<KubeconfigCheck | Obstacle> {
  const isOff = loadingIsOff(connection, dialect, hostEnvironment.env);
  const onlyIfOff = { isClear: isOff, dropsKubeconfig: 'false', mayLogIn: not(isOff) };
  if (isOff === 'true') return onlyIfOff;

  const { facts, latePath, latePaths } = await checkOffline(connection, dialect, hostEnvironment);
  const canDrop = isDroppable(dialect, hostEnvironment.env);
  const mustDrop = facts !== undefined && (facts.hasToken || dialect.hasLoadSwitch === true);
  const obstacle = facts && obstacleIn(facts, connection, mustDrop, canDrop);
  if (obstacle) return isOff === 'false' ? { obstacle } : onlyIfOff;

  const needsNoKubeconfig = canDrop ? setsAll(connection, ['host', 'cluster_ca_certificate']) : 'false';
  const dropsLate = latePath && !facts ? needsNoKubeconfig : 'false';
  const dropsKubeconfig = mustDrop ? 'true' : dropsLate;
  const isClear = all([
    mustDrop ? setsAll(connection, facts.supplies) : 'true',
    latePath
      ? isHarmless(latePath, mustDrop ? needsNoKubeconfig : dropsLate, mustDrop || dialect.hasLoadSwitch)
      : 'true',
    latePaths ? hasNoItems(latePaths) : 'true',
  ]);
  const hasCredential = facts?.hasToken || facts?.hasExec ? 'true' : latePath ? isSet(latePath) : 'false';
  return { isClear: any([isOff, isClear]), dropsKubeconfig, mayLogIn: all([not(isOff), hasCredential]) };
}

/** HCL: the block has switched the loading of kubeconfigs off. */
export function loadingIsOff({ get }: Connection, dialect: Dialect, env: Environment): string {
  if (!dialect.hasLoadSwitch) return 'false';
  const isOff = (value: unknown) => /^(false|0)$/.test(String(value));
  const isOffByDefault = isOff(env.KUBE_LOAD_CONFIG_FILE);
  const written = get('load_config_file');
  if (!written) return `${isOffByDefault}`;
  if (written.kind === 'literal') return `${isOff(written.value)}`;
  return any([isFalse(written.text), isOffByDefault ? isEmpty(written.text) : 'false']);
}

/** Reads the kubeconfigs that exist now. A path is late if only Terraform can compute it, or its file is missing. */
async function checkOffline({ get }: Connection, dialect: Dialect, { env, kubeconfig }: HostEnvironment) {
  const [path, paths] = [get('config_path'), get('config_paths')];
  const fixedPath = literalString(path);
  const fixedPaths = paths && constantValue(paths);
  const written = [fixedPath ? [fixedPath] : [], [fixedPaths?.value ?? []].flat().map(String)];
  // Providers differ, even from one resource to the next, in whether the block or a variable wins.
  const ambient = fixedPath && dialect.hasLoadSwitch ? [] : ambientPaths(dialect, env);
  const found = await Promise.all([...written, ...ambient].map((files) => kubeconfig(files)));
  return {
    facts: factsOf(
      found.filter((each) => each !== undefined),
      contextOf(get, env),
    ),
    latePath: found[0] ? undefined : path?.text,
    latePaths: found[1] ? undefined : paths?.text,
  };
}

function ambientPaths({ kubeconfigVariables, loadsHomeKubeconfig }: Dialect, env: Environment): string[][] {
  const named = kubeconfigVariables.filter((name) => env[name]);
  const isHomeReplaced = named.some((name) => name !== 'KUBE_CONFIG_PATHS');
  return [
    ...named.map((name) => env[name]?.split(delimiter).filter(Boolean) ?? []),
    ...(loadsHomeKubeconfig && !isHomeReplaced ? [['~/.kube/config']] : []),
  ];
}

export function contextOf(get: Connection['get'], env: Environment) {
  if (CONTEXT_PARTS.some(get) || firstSet(env, ...CONTEXT_PART_VARIABLES)) return ANY_CONTEXT;
  const context = get('config_context');
  return context ? (literalString(context) ?? ANY_CONTEXT) : firstSet(env, 'KUBE_CTX');
}

function factsOf(found: readonly Kubeconfig[], context: unknown): KubeconfigFacts | undefined {
  if (found.length === 0) return undefined;
  const keysOf = (kind: 'user' | 'cluster') =>
    found
      .flatMap((kubeconfig) =>
        context === ANY_CONTEXT
          ? [...kubeconfig[`${kind}s`].values()].map(({ fields }) => fields)
          : [kubeconfig.context(context)?.[kind] ?? {}],
      )
      .flatMap((fields) => Object.keys(fields).filter((key) => fields[key]));
  const user = keysOf('user');
  const isInvalid = found.some(({ invalidFile }) => invalidFile);
  return {
    outranks: isInvalid || user.some((key) => !['token', 'exec', 'extensions'].includes(key)),
    hasToken: user.includes('token'),
    hasExec: user.includes('exec'),
    supplies: [...new Set(keysOf('cluster').flatMap((key) => CLUSTER_KEYS[key] ?? []))],
  };
}

/** Whether the override can turn the kubeconfig off. It cannot unset the variables that a provider falls back on. */
function isDroppable(dialect: Dialect, env: Environment): boolean {
  if (dialect.hasLoadSwitch) return true;
  const variables = [...dialect.kubeconfigVariables, 'KUBE_CTX', ...CONTEXT_PART_VARIABLES];
  return !dialect.loadsHomeKubeconfig && !firstSet(env, ...variables);
}

function obstacleIn(facts: KubeconfigFacts, { get }: Connection, mustDrop: boolean, canDrop: boolean) {
  if (facts.outranks) return 'it also loads a kubeconfig whose own credentials may outrank the token';
  if (!mustDrop) return undefined;
  const needed = facts.supplies.find((name) => !get(name));
  if (needed) return `it takes ${needed} from a kubeconfig that cannot be loaded beside an exec plugin`;
  return canDrop ? undefined : 'its environment brings in a kubeconfig whose token would beat an exec plugin';
}

function setsAll({ get }: Connection, names: readonly string[]): string {
  return all(
    names.map((name) => {
      const text = get(name)?.text;
      return text ? (name === 'insecure' ? isTrue : isSet)(text) : 'false';
    }),
  );
}

/** HCL: no context in the file conflicts with the plugin. Terraform reads the file as the provider starts. */
function isHarmless(path: string, canDrop: string, cannotStay: boolean | undefined): string {
  const text = `file(pathexpand(${path}))`;
  const lacks = (keys: string) => not(matches(quote(`(^|[\\s{,"])(${keys})"?\\s*:`), text));
  const isKept = cannotStay ? 'false' : all([not(canDrop), lacks('token')]);
  const isDropped = all([canDrop, lacks(ROUTING_KEYS)]);
  return any([isEmpty(path), all([`can(${text})`, lacks(OUTRANKING_KEYS), any([isDropped, isKept])])]);
}
