import * as z from 'zod/mini';
import { clusterUrl } from '../../base/http/url.ts';
import { CLUSTER_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { type ClusterReply, clusterList } from '../../kubernetes/api.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import type { EvidenceContext } from './context.ts';
import type { ClusterLogin } from './credential.ts';
import { resourceAt } from './owners.ts';
import type { ReleaseEvidence, Revision } from './types.ts';

const names = z.object({ name: z.string().check(z.minLength(1)), namespace: z.nullish(z.string()) });
const records = z.object({
  items: z.nullable(
    z.array(
      z.object({
        metadata: z.object({
          uid: z.string(),
          creationTimestamp: z.string(),
          labels: z.object({ name: z.string(), status: z.string(), version: z.coerce.number() }),
        }),
      }),
    ),
  ),
});

export interface ReleaseNames {
  readonly name: string;
  readonly namespace: string;
}

export function storedNames({ attributes }: StateObject): ReleaseNames | undefined {
  const found = names.safeParse(attributes).data;
  return found && { name: found.name, namespace: found.namespace || 'default' };
}

/** A `helm_release`'s real names, and its history in the cluster. Undefined when the names cannot be had. */
export async function examineRelease(
  address: string,
  login: ClusterLogin,
  { query, stopped }: EvidenceContext,
): Promise<ReleaseEvidence | undefined> {
  const state = await query.state();
  const stored = state?.find((object) => object.address === address);
  const release = (await configuredNames(address, query)) ?? names.safeParse(stored?.attributes).data;
  if (!release) return undefined;
  const { name } = release;
  const namespace = release.namespace || query.context.env.HELM_NAMESPACE || 'default';
  const revisions = await revisionsOf({ name, namespace }, login, stopped);
  // The state may have the release under another address, as before a move.
  const isInState = state
    ?.filter(({ type }) => type === 'helm_release')
    .map(storedNames)
    .some((other) => other?.name === name && other.namespace === namespace);
  return { address, name, namespace, isInState, revisions };
}

async function configuredNames(address: string, query: TerraformQuery) {
  const found = resourceAt(address, query.context.configuration);
  if (!found) return undefined;
  const [name, namespace] = await Promise.all(
    ['name', 'namespace'].map((key) =>
      query.value(found.block.body.attribute(key)?.text ?? 'null', { ...found, address }),
    ),
  );
  return name && namespace && names.safeParse({ name: name.value, namespace: namespace.value }).data;
}

async function revisionsOf(
  { name, namespace }: ReleaseNames,
  login: ClusterLogin,
  stopped: AbortSignal,
): Promise<Revision[] | undefined> {
  for (const kind of ['secrets', 'configmaps'] as const) {
    const found = await withTimeout(CLUSTER_TIMEOUT, stopped, (signal) =>
      listRecords(login, kind, namespace, [name], signal),
    );
    if (!Array.isArray(found)) return undefined;
    if (found.length > 0) return found.sort((a, b) => a.number - b.number);
  }
  return [];
}

export type RecordKind = 'secrets' | 'configmaps';

export interface HelmRecord extends Revision {
  readonly name: string;
  readonly uid: string;
}

/**
 * Helm keeps a Secret for each revision, or with another driver, a ConfigMap. Their labels are enough.
 * Returns the cluster's reply if it is not a list.
 */
export async function listRecords(
  { access, token }: ClusterLogin,
  kind: RecordKind,
  namespace: string,
  releases: readonly string[],
  signal: AbortSignal,
): Promise<HelmRecord[] | ClusterReply> {
  if (!access) return { outcome: 'unknown', detail: 'the host is not known' };
  const query = new URLSearchParams({ labelSelector: `owner=helm,name in (${releases.join()})` });
  const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/${kind}?${query}`;
  // A provider sends no credential over plain http either, as to `kubectl proxy`.
  const isPlain = clusterUrl(access.host)?.protocol === 'http:';
  const reply = await clusterList(access, isPlain ? undefined : token, path, signal);
  const list = reply.outcome === 'answered' && reply.status === 200 && records.safeParse(reply.body).data;
  if (!list) return reply;
  return (list.items ?? []).map(({ metadata: { uid, labels, creationTimestamp } }) => ({
    uid,
    name: labels.name,
    number: labels.version,
    status: labels.status,
    createdAt: Date.parse(creationTimestamp),
  }));
}
