import type { Environment } from '../base/environment.ts';
import { resolveUserPath } from '../base/paths.ts';
import { readOptional } from '../terraform/manifest.ts';
import type { Surroundings } from './rivals.ts';

export function surroundingsOf(folder: string, env: Environment): Surroundings {
  return {
    env,
    async kubeconfigs(paths, context) {
      const texts = paths
        .map((path) => readOptional(resolveUserPath(String(path), folder, env)))
        .filter(Boolean);
      return texts.length === 0
        ? undefined
        : (await import('./kubeconfig.ts')).readKubeconfigs(texts, context);
    },
  };
}
