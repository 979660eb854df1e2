import { randomUUID } from 'node:crypto';
import { stringify } from 'yaml';
import type { KeyPair } from '../certificates.ts';
import type { Reply, Request } from '../serve.ts';
import { expired } from './jwt.ts';
import { AKS_AUDIENCE, type Tenant } from './tenant.ts';

export interface AksCluster {
  readonly name: string;
  readonly resourceGroup: string;
  readonly host: string;
  /** PEM. */
  readonly ca: string;
  /** Makes it a cluster with local accounts. Without one it uses Entra ID alone. */
  readonly clientCertificate?: KeyPair;
  /** Added to what the API says of it. */
  readonly properties?: Record<string, unknown>;
}

const CLUSTERS = 'providers/Microsoft.ContainerService/managedClusters';
const CLUSTER_PATH = new RegExp(`^resourceGroups/([^/]+)/${CLUSTERS}/([^/]+)(?:/(\\w+))?$`, 'i');

/** The document behind `metadata_host`. */
export function metadata({ url: { origin } }: Request): Reply {
  const authentication = {
    loginEndpoint: origin,
    audiences: [origin],
    tenant: 'common',
    identityProvider: 'AAD',
  };
  return {
    body: {
      name: 'Lab',
      authentication,
      resourceManager: `${origin}/`,
      microsoftGraphResourceId: `${origin}/graph`,
      suffixes: { keyVaultDns: 'vault.azure.test', storage: 'core.azure.test' },
    },
  };
}

export function resourceManager(tenant: Tenant, clusters: readonly AksCluster[], request: Request): Reply {
  const { method, url, headers } = request;
  const claims = tenant.entra.verify(headers.authorization?.replace(/^Bearer /, '') ?? '');
  if (!claims || claims.aud !== url.origin) return refuse(401, 'InvalidAuthenticationToken');
  if (expired(claims) || tenant.hasEnded(claims.oid)) return refuse(401, 'ExpiredAuthenticationToken');
  if (!url.searchParams.get('api-version')) return refuse(400, 'MissingApiVersionParameter');
  const [, subscription, path = ''] = /^\/subscriptions\/([^/]+)\/(.*)$/.exec(url.pathname) ?? [];
  if (subscription !== tenant.subscriptionId) return refuse(404, 'SubscriptionNotFound');
  if (path === 'providers') return { body: { value: [] } };

  const [, group, name, action] = CLUSTER_PATH.exec(path) ?? [];
  const needed = `Microsoft.ContainerService/managedClusters/${action ? `${action}/action` : 'read'}`;
  if (tenant.isDenied(claims.oid, needed)) {
    const denial = `The client '${claims.oid}' does not have authorization to perform action '${needed}'.`;
    return refuse(403, 'AuthorizationFailed', denial);
  }
  if (path === CLUSTERS) return page(tenant, clusters, url);
  if (!clusters.some((known) => known.resourceGroup === group)) return refuse(404, 'ResourceGroupNotFound');
  const cluster = clusters.find((known) => known.resourceGroup === group && known.name === name);
  if (!cluster) return refuse(404, 'ResourceNotFound');
  if (method === 'GET' && !action) return { body: model(tenant, cluster) };
  if (method !== 'POST' || action !== 'listClusterUserCredential') return refuse(400, 'BadRequest');
  return { body: { kubeconfigs: [{ name: 'clusterUser', value: base64(kubeconfig(cluster)) }] } };
}

/** One cluster to a page, so that every listing of several is paged. */
function page(tenant: Tenant, clusters: readonly AksCluster[], url: URL): Reply {
  const at = Number(url.searchParams.get('skipToken'));
  const next = new URL(url);
  next.searchParams.set('skipToken', String(at + 1));
  const value = clusters.slice(at, at + 1).map((cluster) => model(tenant, cluster));
  return { body: { value, nextLink: at + 1 < clusters.length ? next.href : undefined } };
}

function model({ subscriptionId, tenantId }: Tenant, cluster: AksCluster) {
  const { name, resourceGroup, host, clientCertificate, properties } = cluster;
  const entra = { aadProfile: { managed: true, tenantID: tenantId }, disableLocalAccounts: true };
  return {
    id: `/subscriptions/${subscriptionId}/resourcegroups/${resourceGroup}/${CLUSTERS}/${name}`,
    name,
    location: 'westeurope',
    properties: {
      provisioningState: 'Succeeded',
      powerState: { code: 'Running' },
      fqdn: new URL(host).hostname,
      enableRBAC: true,
      networkProfile: { networkPlugin: 'azure' },
      ...(!clientCertificate && entra),
      ...properties,
    },
  };
}

function kubeconfig({ name, resourceGroup, host, ca, clientCertificate }: AksCluster): string {
  const userName = `clusterUser_${resourceGroup}_${name}`;
  const user = clientCertificate
    ? {
        'client-certificate-data': base64(clientCertificate.cert),
        'client-key-data': base64(clientCertificate.key),
        token: randomUUID(),
      }
    : {
        exec: {
          apiVersion: 'client.authentication.k8s.io/v1beta1',
          command: 'kubelogin',
          args: ['get-token', '--server-id', AKS_AUDIENCE, '--login', 'devicecode'],
        },
      };
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server: host, 'certificate-authority-data': base64(ca) } }],
    contexts: [{ name, context: { cluster: name, user: userName } }],
    'current-context': name,
    users: [{ name: userName, user }],
  });
}

const base64 = (text: string) => Buffer.from(text).toString('base64');
const refuse = (status: number, code: string, message = 'Refused.') => ({
  status,
  body: { error: { code, message } },
});
