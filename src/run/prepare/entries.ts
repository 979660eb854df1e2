import { once } from 'node:events';
import type { Environment } from '../../base/environment.ts';
import type { KubeconfigCluster } from '../../live/kubeconfig/private.ts';
import type { Run } from '../context.ts';
import type { LoadedConfiguration } from './read-configuration.ts';

/** What the clusters in the settings file add to a run. */
export interface EntryLogins {
  /** The variables that carry their tokens and the private kubeconfig. */
  readonly env: Environment;
  /** The clusters in the private kubeconfig. */
  readonly clusters: readonly KubeconfigCluster[];
}

const NONE: EntryLogins = { env: {}, clusters: [] };

/** Ctrl-C ends the wait for a cloud that does not answer. */
export async function logInToEntries(run: Run, loaded: LoadedConfiguration): Promise<EntryLogins> {
  if (run.settings.clusters.length === 0) return NONE;
  const { mintForEntries } = await import('./token-env.ts');
  if (run.stopped.aborted) return NONE;
  return Promise.race([mintForEntries(run, loaded), once(run.stopped, 'abort').then(() => NONE)]);
}
