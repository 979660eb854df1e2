import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { lockedVersions } from '../../terraform/config/manifest.ts';
import type { PreparedRun } from '../prepare/index.ts';

/** Whether the command may use version 3 of the helm provider, with a provider block or without one. */
export function needsReleaseGuard({ invocation, loaded, overrides }: PreparedRun): boolean {
  // `test` keeps its own state, in memory.
  if (invocation.command === 'test') return false;
  return (
    locksHelm3(loaded.sources?.lockFile ?? '') || overrides.protections.some(({ block }) => isHelm3(block))
  );
}

export function locksHelm3(lockFile: string): boolean {
  return [...lockedVersions(lockFile)].some(
    ([source, version]) => source.endsWith('/helm') && Number.parseInt(version, 10) >= 3,
  );
}

function isHelm3({ dialect }: KubernetesBlock): boolean {
  return dialect?.dropsStateOnError === true;
}
