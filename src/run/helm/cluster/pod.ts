import { join } from 'node:path';
import type { Environment } from '../../../base/environment.ts';
import { readOptional } from '../../../base/files/index.ts';
import { proxyFor, proxySettings } from '../../../base/http/proxy.ts';
import { clusterUrl } from '../../../base/http/url.ts';
import type { ResolvedConnection } from '../../../diagnosis/evidence/connection.ts';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** How a provider with no host reaches the cluster of the pod that it runs in. Undefined if it cannot. */
export function podConnection(env: Environment, folder = SERVICE_ACCOUNT): ResolvedConnection | undefined {
  const { KUBERNETES_SERVICE_HOST: name, KUBERNETES_SERVICE_PORT: port } = env;
  const url = name && port && clusterUrl(`https://${name.includes(':') ? `[${name}]` : name}:${port}`);
  const token = url && readOptional(join(folder, 'token')).trim();
  if (!url || !token) return undefined;
  const ca = readOptional(join(folder, 'ca.crt'));
  const route = { ca, proxy: proxyFor(url, proxySettings(env)) };
  return { access: { host: url.origin, route, roots: async () => ca }, token };
}
