import { readKubeconfigs } from '../../../src/live/kubeconfig/read.ts';
import { overridesFor, planProtection } from '../../../src/live/protection/index.ts';
import { configure } from '../../terraform/configure.ts';

/** What tfauth decides for a configuration, and the overrides that it would write. */
export async function protect(files, { env = {}, kubeconfigs = {}, lockFile = '' } = {}) {
  const configuration = await configure(files, { lockFile });
  const protections = await planProtection(configuration, {
    env,
    async kubeconfigs(paths, context) {
      const texts = paths.flatMap((path) => kubeconfigs[path] ?? []);
      return texts.length > 0 ? readKubeconfigs(texts, context) : undefined;
    },
  });
  const text = overridesFor(protections)
    .map((override) => override.text)
    .join('');
  return {
    configuration,
    protections,
    text,
    verdicts: protections.map(({ kind, reason }) => `${kind}: ${reason}`),
  };
}
