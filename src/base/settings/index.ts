import type { ClusterEntry } from './cluster-entry.ts';
import type { RunOptions } from './options.ts';

export * from './options.ts';

/** The options, the settings file and the defaults, merged. */
export interface Settings extends RunOptions {
  readonly clusters: readonly ClusterEntry[];
}

export const DEFAULT_SETTINGS: Settings = {
  live: undefined,
  retries: 2,
  refreshAuth: 'auto',
  replan: false,
  strict: false,
  tokenLifetime: undefined,
  clusters: [],
};
