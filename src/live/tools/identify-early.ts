import { cloudOf } from '../../clouds/registry.ts';
import { readKubeconfig } from '../../kubernetes/kubeconfig.ts';
import type { Minter } from '../broker/minter.ts';
import { candidatesIn, nameInKubeconfig, type Surroundings } from './candidates.ts';

/**
 * Asks the cloud whose the tokens are that the run begins with, since it says so only while they live, and the first
 * call of kubectl may come later. The minter keeps the answers. `kubeconfigs` has a list of files for each.
 */
export async function identifyEarly(
  minter: Minter,
  surroundings: Surroundings,
  kubeconfigs: readonly (readonly string[])[],
  tokens: readonly string[],
): Promise<void> {
  const { env } = surroundings;
  const inFiles = kubeconfigs.flatMap((paths) => {
    const { user, server, clusterName = '' } = readKubeconfig(paths).context() ?? {};
    return typeof user?.token === 'string'
      ? [{ token: user.token, host: server, name: nameInKubeconfig(clusterName) }]
      : [];
  });
  const inVariables = tokens.map((token) => {
    return {
      token,
      host: token === env.HELM_KUBETOKEN ? env.HELM_KUBEAPISERVER : undefined,
      name: undefined,
    };
  });
  const answers = [...inFiles, ...inVariables].map(async (given) => {
    const cloud = cloudOf(given.token);
    if (!cloud || (cloud.read(given.token).expiresAt ?? Infinity) < Date.now()) return;
    const target = candidatesIn(surroundings, { ...given, cloud })[0]?.target;
    if (target) await minter.identify(given.token, target);
  });
  // A call that needs the answer asks again, and reports the failure.
  await Promise.allSettled(answers);
}
