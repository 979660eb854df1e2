import { tokenId } from '../../lab/cluster/webhook.ts';
import type { Cluster, Eks, Project } from '../../lab/index.ts';

/** The lab's IAM user, with the token that Terraform was given and with one from the plugin. */
export const KEPT = 'prod-admin';
export const LIVE = 'prod-admin (live)';

/** Alive, and older than any that tfauth will mint, so that the two differ. */
export const agedToken = (eks: Eks, identity = eks.user) => eks.token(identity, 20_000);

/**
 * Who has asked for each ConfigMap and Helm release since the last call, by its name. A user is marked
 * `(live)` when the cloud token was none of `originals`, so that it can only have come from the plugin.
 */
export function callers(cluster: Cluster, ...originals: string[]): Record<string, string> {
  const minted = cluster.reviews.filter(({ token }) => !originals.includes(token));
  const mintedIds = new Set(minted.map(({ token }) => tokenId(token)));
  const seen = new Map<string, Set<string>>();
  for (const { user = 'refused', uid = '', resource, name, path } of cluster.requests()) {
    const object = resource === 'configmaps' ? name : /labelSelector=name%3D([\w-]+)/.exec(path)?.[1];
    const caller = `${user.replace(/.*[:/]/, '')}${mintedIds.has(uid) ? ' (live)' : ''}`;
    if (object) seen.set(object, (seen.get(object) ?? new Set()).add(caller));
  }
  cluster.forgetRequests();
  return Object.fromEntries([...seen].map(([object, users]) => [object, [...users].sort().join(', ')]));
}

/** What `callers` gives for the same run with no plugin. */
export function withoutPlugin(expected: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(expected).map(([name, user]) => [name, user.replace(' (live)', '')]),
  );
}

export function each(names: string, caller: string): Record<string, string> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, caller]));
}

/** Adds `own-login`, an exec plugin of the user's that logs in as `static`. */
export function addOwnLogin(project: Project, { staticToken }: Cluster): void {
  const credential = {
    apiVersion: 'client.authentication.k8s.io/v1beta1',
    kind: 'ExecCredential',
    status: { token: staticToken },
  };
  project.write(`${project.bin}/own-login`, `#!/bin/sh\necho '${JSON.stringify(credential)}'\n`, 0o755);
}
