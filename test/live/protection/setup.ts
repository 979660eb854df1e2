import { readKubeconfig } from '../../../src/kubernetes/kubeconfig.ts';
import { overridesFor, planProtection } from '../../../src/live/protection/index.ts';
import { configure } from '../../terraform/configure.ts';

/** What tfauth decides for a configuration, and the overrides that it would write. */
export async function protect(files, { env = {}, kubeconfigs = {}, lockFile = '' } = {}) {
  const configuration = await configure(files, { lockFile });
  const protections = await planProtection(configuration, {
    env,
    async kubeconfig(paths) {
      const found = paths.filter((path) => kubeconfigs[path] !== undefined);
      return found.length > 0 ? readKubeconfig(found, (path) => kubeconfigs[path]) : undefined;
    },
  });
  const text = overridesFor(protections)
    .map((override) => override.text)
    .join('');
  return {
    configuration,
    protections,
    text,
    decisions: protections.map(({ kind, reason }) => `${kind}: ${reason}`),
  };
}
