import { messageOf, TfauthError } from '../../base/errors.ts';
import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import { CLOUDS } from '../../clouds/registry.ts';
import type { Target } from '../../live/broker/minter.ts';
import type { Run } from '../context.ts';

/**
 * Runs `work` for each cluster in the settings file. The cluster may not exist yet, or the command may not need it,
 * so a failure stops only a strict run.
 */
export async function forEntries<Result>(
  { settings, reporter }: Run,
  work: (entry: ClusterEntry) => Promise<Result | undefined>,
): Promise<Result[]> {
  const results = settings.clusters.map((entry) =>
    work(entry).catch((error) => {
      const name = entry.name ?? entry.host ?? entry.cloud;
      const message = `cannot log in to the cluster ${name} of .tfauth.yaml: ${messageOf(error)}`;
      if (settings.strict) throw new TfauthError(message);
      reporter.warn(message);
      return undefined;
    }),
  );
  return (await Promise.all(results)).filter((result) => result !== undefined);
}

export function targetOf({ env, folder }: Run, entry: ClusterEntry): Target {
  const cloud = CLOUDS[entry.cloud];
  const pin = cloud.pin(entry);
  return { cloud, identity: { arguments: pin.arguments, env, cwd: folder }, cluster: pin.cluster };
}
