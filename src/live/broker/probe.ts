import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE, SECOND } from '../../base/duration.ts';
import type { Reporter } from '../../base/reporter.ts';
import { CLUSTER_TIMEOUT } from '../../base/timeout.ts';
import type { Principal } from '../../clouds/cloud.ts';
import { type ClusterAccess, type ProbeResult, probeCluster } from '../../kubernetes/api.ts';

const PROBE_PAUSE = 2 * SECOND;

export async function probe(
  access: ClusterAccess | undefined,
  token: string | undefined,
): Promise<ProbeResult> {
  if (!access) return { outcome: 'unknown', detail: 'the host or its CA is not known' };
  return probeCluster(access, token, AbortSignal.timeout(CLUSTER_TIMEOUT));
}

/** Whether the cluster answers this token with a 401. */
export async function isRefused(access: ClusterAccess | undefined, token: string): Promise<boolean> {
  return (await probe(access, token)).outcome === 'refused';
}

interface GrantWait {
  readonly timeout: number;
  readonly stopped?: AbortSignal | undefined;
  readonly reporter: Reporter;
}

/** Repeats `check` while it reports a refusal, because newly granted access takes a moment to reach the cluster. */
export async function staysRefused(
  check: () => Promise<boolean>,
  { timeout, stopped, reporter }: GrantWait,
): Promise<boolean> {
  const deadline = performance.now() + timeout;
  const time = timeout > MINUTE ? `${timeout / MINUTE} minutes` : 'a minute';
  while (await check()) {
    if (performance.now() >= deadline || stopped?.aborted) return true;
    reporter.warn(`waiting up to ${time}, in case access that this run granted has yet to take effect`);
    await sleep(Math.min(PROBE_PAUSE, timeout), undefined, { signal: stopped }).catch(() => {});
  }
  return false;
}

/** The user that the cluster authenticates this token as, if it says. */
export async function userOf(
  access: ClusterAccess | undefined,
  token: string,
): Promise<Principal | undefined> {
  const result = await probe(access, token);
  const name = result.outcome === 'accepted' ? result.username : undefined;
  return name ? { id: name, label: name } : undefined;
}
