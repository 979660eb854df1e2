import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { classify } from '../../diagnosis/causes.ts';
import { destroys, flagsNamed, isOn } from '../../terraform/command-line/arguments.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import type { PreparedRun } from '../prepare/index.ts';

export const CLUSTER_TYPES = ALL_CLOUDS.flatMap(({ clusterTypes }) => clusterTypes);

/** Whether a provider's host may come from a cloud's cluster. It looks only at the text, so that it costs nothing. */
export function needsHostGuard(prepared: PreparedRun): boolean {
  const { invocation, loaded, overrides } = prepared;
  if (!['plan', 'apply', 'destroy'].includes(invocation.command) || overrides.protections.length === 0)
    return false;
  return declaresCluster('resource', prepared) || (!loaded.plan && declaresCluster('data', prepared));
}

/** Whether a plan could replace a cluster and still succeed, which only its output shows. */
export function mayReplaceQuietly(prepared: PreparedRun): boolean {
  const { invocation } = prepared;
  if (destroys(invocation) || !declaresCluster('resource', prepared)) return false;
  const isPartial = flagsNamed(invocation, 'target', 'target-file', 'exclude', 'exclude-file').length > 0;
  return isPartial || !isOn(invocation, 'refresh', true) || declaresCluster('data', prepared);
}

export function lacksHost(error: Diagnostic): boolean {
  return classify(error) === 'cluster-unconfigured';
}

export function declaresCluster(mode: 'data' | 'resource', { loaded }: PreparedRun): boolean {
  // JSON may put other types between the mode and this one.
  const types = `(?:${CLUSTER_TYPES.join('|')})`;
  const header = new RegExp(String.raw`${mode}\s+"?${types}\b|"${types}"\s*:\s*[{[]`);
  return loaded.sources?.modules.some(({ files }) => files.some(({ text }) => header.test(text))) ?? false;
}
