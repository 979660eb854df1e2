import { delimiter } from 'node:path';
import { firstSet } from '../../base/environment.ts';
import { all, isEmpty, not } from '../../terraform/hcl/build.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import { CREDENTIAL_ARGUMENTS, hasNoOtherCredential, hasOwnPlugin } from '../override/conditions.ts';
import type { Protection } from '../protection/decide.ts';
import { MANIFESTS } from '../protection/index.ts';
import { loadingIsOff } from '../protection/precedence.ts';
import { type Connection, connectionOf, resolveAlias } from '../providers/connection.ts';
import type { Dialect } from '../providers/dialects.ts';
import type { KubeconfigContext } from './context.ts';
import { absolutePath } from './writers.ts';

/** A provider block that may load a kubeconfig. */
export interface Reader {
  readonly block: Protection['block'];
  readonly dialect: Dialect;
  readonly connection: Connection;
  /** Its own `config_path` and `config_paths`, as far as the provider heeds them. */
  readonly paths: readonly Expression[];
  /** HCL. */
  readonly isLoadingOff: string;
}

/** The kubeconfig files that a variable names, or would name if tfauth set it. */
export interface Ambient {
  readonly variable: string;
  readonly paths: readonly string[];
}

export function readerOf(protection: Protection, { env }: KubeconfigContext): Reader | undefined {
  const { block } = protection;
  const { dialect } = block;
  if (!dialect?.kubeconfigVariables.includes('KUBE_CONFIG_PATH')) return undefined;
  const written =
    (protection.kind === 'live' && protection.conditions?.connection) || connectionOf(block, dialect);
  const isLoadingOff = loadingIsOff(written, dialect, env);
  if (isLoadingOff === 'true') return undefined;
  // A default for `config_path` hides `config_paths`, unless the block sets it to "".
  const hidesList = dialect.loadsHomeKubeconfig && !isPathCleared(block);
  const get = (name: string) => (name === 'config_paths' && hidesList ? undefined : written.get(name));
  const isOverruled = dialect.pathsVariableWins && env.KUBE_CONFIG_PATHS;
  const paths = isOverruled ? [] : ['config_path', 'config_paths'].flatMap((name) => get(name) ?? []);
  return { block, dialect, connection: { ...written, get }, paths, isLoadingOff };
}

/** The absolute paths that a reader names. Undefined if only Terraform can compute one of them. */
export function fixedPathsOf({ block: { module }, connection, paths }: Reader, context: KubeconfigContext) {
  const [written] = paths;
  if (!written || paths.length > 1) return undefined;
  const list = resolveAlias(written, module);
  const items = connection.get('config_path') ? [written] : list.kind === 'tuple' ? list.parts : [];
  const absolute = items.flatMap((item) => absolutePath(item, module, context) ?? []);
  return items.length > 0 && absolute.length === items.length ? absolute : undefined;
}

function isPathCleared({ provider }: Reader['block']): boolean {
  return provider.body.attribute('config_path')?.text === '""';
}

/** The kubeconfig that the environment gives the block where its own paths are not set, or do not count. */
export function ambientOf(reader: Reader, context: KubeconfigContext): Ambient | undefined {
  const { block, dialect } = reader;
  const { env } = context;
  const list = env.KUBE_CONFIG_PATHS?.split(delimiter).filter(Boolean) ?? [];
  const listed = list.length > 0 ? { variable: 'KUBE_CONFIG_PATHS', paths: list } : undefined;
  if (dialect.pathsVariableWins && listed) return listed;
  if (fixedPathsOf(reader, context) && !readsBoth(reader, context)) return undefined;
  if (dialect.loadsHomeKubeconfig && isPathCleared(block)) return listed;
  // Programs that the run starts read KUBECONFIG too, so it is left as it is, and outranked.
  const own = dialect.loadsHomeKubeconfig && firstSet(env, 'KUBE_CONFIG', 'KUBECONFIG');
  if (own) return { variable: 'KUBE_CONFIG', paths: [own] };
  if (env.KUBE_CONFIG_PATH) return { variable: 'KUBE_CONFIG_PATH', paths: [env.KUBE_CONFIG_PATH] };
  return dialect.loadsHomeKubeconfig ? { variable: 'KUBE_CONFIG', paths: ['~/.kube/config'] } : listed;
}

/** Whether the provider loads the environment's kubeconfig even where the block names one. */
export function readsBoth(reader: Reader, context: KubeconfigContext): boolean {
  const isMerged = reader.dialect.pathsVariableWins === true && !reader.connection.get('config_path');
  return isMerged || variableBeatsBlock(reader, context);
}

/** Whether the configuration has resources for which a variable beats the block's own argument. */
export function variableBeatsBlock({ dialect }: Reader, { configuration }: KubeconfigContext): boolean {
  const hasManifests = () =>
    configuration.modules.some(({ files }) => files.some(({ text }) => MANIFESTS.test(text)));
  return dialect.variablesWin === true && hasManifests();
}

/** HCL: the block loads its kubeconfig, and has no credential of its own. */
export function hasNoCredential({ connection, isLoadingOff }: Reader): string {
  const token = connection.get('token');
  if (connection.get('exec')?.kind === 'object' || CREDENTIAL_ARGUMENTS.some(connection.isAlwaysSet))
    return 'false';
  return all([
    not(isLoadingOff),
    token ? isEmpty(token.text) : 'true',
    hasNoOtherCredential(connection),
    not(hasOwnPlugin(connection)),
  ]);
}

/** Whether the block may have a credential that yields to a kubeconfig's token, but would beat a plugin there. */
export function hasRival({ connection }: Reader): boolean {
  return connection.exec.length > 0 || ['exec', ...CREDENTIAL_ARGUMENTS].some(connection.get);
}
