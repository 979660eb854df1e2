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

export interface Action {
  readonly verb: string;
  readonly resource: string;
  readonly subresource?: string | undefined;
  readonly group?: string | undefined;
  /** An absent namespace means all namespaces. */
  readonly namespace?: string | undefined;
}

const REVIEW_PATH = 'apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const RULES_PATH = 'apis/authorization.k8s.io/v1/selfsubjectrulesreviews';
/** Each of the clouds' roles that gives any right gives one of these. */
const COMMON_READS: readonly Action[] = [
  { verb: 'get', resource: 'configmaps' },
  { verb: 'get', resource: 'secrets' },
  { verb: 'get', resource: 'deployments', group: 'apps' },
];
const MAX_NAMESPACES = 50;
const TIMEOUT = 5 * SECOND;

const accessReview = lazily(() => z.object({ status: z.object({ allowed: z.boolean() }) }));
const rulesReview = lazily(() =>
  z.object({
    status: z.object({
      resourceRules: z.nullish(z.array(z.object({ resources: z.optional(z.array(z.string())) }))),
    }),
  }),
);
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

/** Whether the user may do anything at all in a namespace. Undefined when the cluster does not say. */
export async function hasRightsIn(
  access: ClusterAccess,
  token: string | undefined,
  namespace: string,
): Promise<boolean | undefined> {
  for (const action of COMMON_READS) {
    const isPermitted = await permits(access, token, { ...action, namespace });
    if (isPermitted !== false) return isPermitted;
  }
  // These rules are those of the cluster's own RBAC, which may give just one odd right.
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    spec: { namespace },
  };
  const reply = await clusterReview(access, token, RULES_PATH, review, AbortSignal.timeout(TIMEOUT));
  const status = reply.outcome === 'answered' ? rulesReview().safeParse(reply.body).data?.status : undefined;
  const resources = status && (status.resourceRules ?? []).flatMap((rule) => rule.resources ?? []);
  return resources?.some((name) => !name.startsWith('selfsubject'));
}

/** Every user may review their own access, and the cluster stores nothing. Undefined when it does not answer. */
export async function permits(
  access: ClusterAccess,
  token: string | undefined,
  action: Action,
): Promise<boolean | undefined> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectAccessReview',
    spec: { resourceAttributes: action },
  };
  const reply = await clusterReview(access, token, REVIEW_PATH, review, AbortSignal.timeout(TIMEOUT));
  return reply.outcome === 'answered' ? accessReview().safeParse(reply.body).data?.status.allowed : undefined;
}

/** A failed request counts as a denial. */
async function isAllowed(access: ClusterAccess, token: string, action: Action): Promise<boolean> {
  return (await permits(access, token, action)) === true;
}
