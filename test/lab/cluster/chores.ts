import { randomUUID } from 'node:crypto';
import { until } from '../until.ts';
import type { Client } from './client.ts';

export type Rights = 'admin' | 'read' | 'none';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const VERBS = { admin: ['*'], read: ['get', 'list', 'watch'] };
const LOAD_BALANCED = { ingresses: '/apis/networking.k8s.io/v1', services: '/api/v1' };

/** What an administrator or a controller would do to a cluster. */
export function createChores(client: Client, signal: AbortSignal) {
  async function grant(user: string, rights: Rights = 'admin'): Promise<void> {
    if (rights === 'none') return;
    const metadata = { name: `lab-${randomUUID()}` };
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: VERBS[rights] }];
    await client.post(`${RBAC}/clusterroles`, { metadata, rules });
    await client.post(`${RBAC}/clusterrolebindings`, {
      metadata,
      roleRef: { kind: 'ClusterRole', ...metadata },
      subjects: [{ kind: 'User', name: user }],
    });
    await until(() => isAllowed(user, rights === 'admin' ? 'create' : 'get'), signal);
  }

  /** Takes back all that `grant` gave. */
  async function revoke(user: string): Promise<void> {
    const { items } = await client.get(`${RBAC}/clusterrolebindings`);
    for (const { metadata, subjects } of items)
      if (subjects?.[0].name === user) await client.delete(`${RBAC}/clusterrolebindings/${metadata.name}`);
    await until(async () => !(await isAllowed(user, 'get')), signal);
  }

  async function isAllowed(user: string, verb: string): Promise<boolean> {
    const spec = { user, resourceAttributes: { verb, resource: 'pods' } };
    return (await client.post('/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec })).status.allowed;
  }

  const untilExists = (path: string) => until(() => client.get(path), signal);

  return {
    grant,
    revoke,
    untilExists,

    /** A token of a new administrator, `system:serviceaccount:default:NAME`. */
    async serviceAccountToken(name: string): Promise<string> {
      const accounts = '/api/v1/namespaces/default/serviceaccounts';
      await client.post(accounts, { metadata: { name } });
      await grant(`system:serviceaccount:default:${name}`);
      return (await client.post(`${accounts}/${name}/token`, { spec: {} })).status.token;
    },

    /** Gives an Ingress or a Service its address, once it exists, which ends a provider's wait. */
    async provideLoadBalancer(kind: keyof typeof LOAD_BALANCED, name: string, namespace = 'default') {
      const path = `${LOAD_BALANCED[kind]}/namespaces/${namespace}/${kind}/${name}`;
      await untilExists(path);
      const ingress = [{ hostname: `${name}.elb.example` }];
      await client.patch(`${path}/status`, { status: { loadBalancer: { ingress } } });
    },

    /** Lets a namespace go, once its deletion has begun. */
    async finishDeleting(namespace: string): Promise<void> {
      const path = `/api/v1/namespaces/${namespace}`;
      await until(async () => (await client.get(path))?.metadata.deletionTimestamp, signal);
      await client.put(`${path}/finalize`, { ...(await client.get(path)), spec: { finalizers: [] } });
    },
  };
}
