/** These search only text, so that a run with no token in a kubeconfig loads no parser for it. */
import { delimiter } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import type { Sources } from '../../terraform/config/index.ts';
import { cloudTokensIn } from '../providers/literal-tokens.ts';

type Modules = Pick<Sources, 'modules'>;

export function mayReadKubeconfig(sources: Modules, folder: string, env: Environment): boolean {
  return (
    firstSet(env, 'KUBE_CONFIG_PATH', 'KUBE_CONFIG_PATHS') !== undefined ||
    mentions(sources, /config_path|kubeconfig_raw/) ||
    hasAmbientToken(sources, folder, env)
  );
}

/** Whether the environment would give a cloud's token to a provider that the configuration may use with no block. */
export function hasAmbientToken(sources: Modules, folder: string, env: Environment): boolean {
  const variables = [env.KUBE_CONFIG_PATH, env.KUBE_CONFIG_PATHS, env.KUBECONFIG_PATH].filter(Boolean);
  const named = variables.length > 0 && mentions(sources, /\b(kubernetes|helm|kubectl|kustomization)_\w+"/);
  const usual =
    mentions(sources, /\bkubectl_\w+"/) && (firstSet(env, 'KUBE_CONFIG', 'KUBECONFIG') ?? '~/.kube/config');
  return [...(named ? variables : []), usual]
    .flatMap((paths) => (paths ? paths.split(delimiter) : []))
    .some((path) => holdsCloudToken(resolveUserPath(path, folder, env)));
}

export function holdsCloudToken(path: string): boolean {
  return cloudTokensIn(readOptional(path)).length > 0;
}

export function mentions({ modules }: Modules, pattern: RegExp): boolean {
  return modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
}
