import * as z from 'zod/mini';
import { lazily } from '../base/cached.ts';
import { SECOND } from '../base/duration.ts';
import { type ClusterAccess, clusterList, clusterReview } from './api.ts';

/** A sample of what a user may do. No API lists the rights that a cloud's own authorizer gives. */
export interface Rights {
  readonly isAdministrator: boolean;
  /** The namespaces in which the user may create a ConfigMap. */
  readonly writes: readonly string[];
  readonly reads: boolean;
}

interface Action {
  readonly verb: string;
  readonly resource: string;
  readonly group?: string;
  /** An absent namespace means all namespaces. */
  readonly namespace?: string;
}

const REVIEW_PATH = 'apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const MAX_NAMESPACES = 50;
const TIMEOUT = 5 * SECOND;

const accessReview = lazily(() => z.object({ status: z.object({ allowed: z.boolean() }) }));
const namespaceList = lazily(() =>
  z.object({ items: z.array(z.object({ metadata: z.object({ name: z.string() }) })) }),
);

export function isAdministrator(access: ClusterAccess, token: string): Promise<boolean> {
  return isAllowed(access, token, { verb: '*', group: '*', resource: '*' });
}

/** Samples both tokens' rights in the same namespaces: those given, and those that either can list. */
export async function rightsOf(
  access: ClusterAccess,
  tokens: readonly [string, string],
  given: readonly string[],
): Promise<[Rights, Rights]> {
  const listed = await Promise.all(tokens.map((token) => namespacesSeenBy(access, token)));
  const namespaces = [...new Set(['default', ...given, ...listed.flat()])].slice(0, MAX_NAMESPACES);
  return Promise.all([sample(access, tokens[0], namespaces), sample(access, tokens[1], namespaces)]);
}

async function sample(access: ClusterAccess, token: string, namespaces: readonly string[]): Promise<Rights> {
  async function where(verb: string) {
    const action = { verb, resource: 'configmaps' };
    if (await isAllowed(access, token, action)) return namespaces;
    const answers = await Promise.all(
      namespaces.map((namespace) => isAllowed(access, token, { ...action, namespace })),
    );
    return namespaces.filter((_, at) => answers[at]);
  }
  if (await isAdministrator(access, token)) return { isAdministrator: true, writes: namespaces, reads: true };
  const writes = await where('create');
  return { isAdministrator: false, writes, reads: writes.length > 0 || (await where('get')).length > 0 };
}

async function namespacesSeenBy(access: ClusterAccess, token: string): Promise<string[]> {
  // Asking first keeps a denied request out of the cluster's audit log.
  if (!(await isAllowed(access, token, { verb: 'list', resource: 'namespaces' }))) return [];
  const path = `/api/v1/namespaces?limit=${MAX_NAMESPACES}`;
  const reply = await clusterList(access, token, path, AbortSignal.timeout(TIMEOUT));
  const items = reply.outcome === 'answered' ? namespaceList().safeParse(reply.body).data?.items : undefined;
  return items?.map(({ metadata }) => metadata.name) ?? [];
}

/** Every user may review their own access, and the cluster stores nothing. A failed request counts as a denial. */
async function isAllowed(access: ClusterAccess, token: string, action: Action): Promise<boolean> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec: { resourceAttributes: action },
  };
  const reply = await clusterReview(access, token, REVIEW_PATH, review, AbortSignal.timeout(TIMEOUT));
  return reply.outcome === 'answered' && accessReview().safeParse(reply.body).data?.status.allowed === true;
}
