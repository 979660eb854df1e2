import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import type { Kubeconfig } from '../../kubernetes/kubeconfig.ts';

/** What the override must know of the machine. */
export interface HostEnvironment {
  readonly env: Environment;
  /** The files as client-go merges them. Undefined when none of them exists. */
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
