import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import type { ContextChoice, KubeconfigFacts } from '../kubeconfig/read.ts';

/** What the override must know of the machine. */
export interface HostEnvironment {
  readonly env: Environment;
  /** The files as client-go merges them. Undefined when none of them exists. */
  kubeconfigs(paths: readonly string[], context: ContextChoice): Promise<KubeconfigFacts | undefined>;
}

export function hostEnvironmentOf(folder: string, env: Environment): HostEnvironment {
  return {
    env,
    async kubeconfigs(paths, context) {
      const texts = paths.map((path) => readOptional(resolveUserPath(path, folder, env))).filter(Boolean);
      if (texts.length === 0) return undefined;
      return (await import('../kubeconfig/read.ts')).readKubeconfigs(texts, context);
    },
  };
}
