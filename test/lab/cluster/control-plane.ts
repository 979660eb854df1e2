import { randomUUID } from 'node:crypto';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Authority, createAuthority } from '../certificates.ts';
import { type Daemon, startDaemon } from '../daemon.ts';
import { install } from '../programs/install.ts';
import { serve } from '../serve.ts';
import { until } from '../until.ts';
import { AUDIT_LOG, AUDIT_POLICY } from './audit.ts';
import { createChores } from './chores.ts';
import { createClient } from './client.ts';
import { ETCD_URL, startEtcd } from './etcd.ts';
import { createWebhook } from './webhook.ts';

interface Settings {
  readonly folder: string;
  readonly authority: Authority;
  readonly webhookUrl: string;
  readonly staticToken: string;
}

// No test uses these, and each makes a cluster slower to start.
const UNUSED_APIS =
  `admissionregistration.k8s.io/v1 autoscaling/v1 autoscaling/v2 batch/v1 certificates.k8s.io/v1
  events.k8s.io/v1 node.k8s.io/v1 policy/v1 resource.k8s.io/v1 storage.k8s.io/v1`.split(/\s+/);
// Most of these need the APIs above. No controller creates the default accounts that ServiceAccount asks for.
const UNUSED_PLUGINS =
  `CertificateApproval CertificateSigning CertificateSubjectRestriction ClusterTrustBundleAttest
  DefaultStorageClass LimitRanger MutatingAdmissionPolicy MutatingAdmissionWebhook PersistentVolumeClaimResize
  PodSecurity PodTopologyLabels Priority ResourceQuota RuntimeClass ServiceAccount ValidatingAdmissionPolicy
  ValidatingAdmissionWebhook`.split(/\s+/);
const API_SERVER_FLAGS = [
  `--etcd-servers=${ETCD_URL}`,
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--endpoint-reconciler-type=none',
  '--service-cluster-ip-range=10.96.0.0/24',
  '--tls-cert-file=server.crt',
  '--tls-private-key-file=server.key',
  '--client-ca-file=ca.crt',
  '--service-account-issuer=https://kubernetes.default.svc',
  '--service-account-key-file=server.crt',
  '--service-account-signing-key-file=server.key',
  '--token-auth-file=tokens.csv',
  '--authentication-token-webhook-config-file=webhook.json',
  '--authentication-token-webhook-version=v1',
  '--authentication-token-webhook-cache-ttl=0s',
  '--authorization-mode=RBAC',
  '--audit-policy-file=audit-policy.json',
  `--audit-log-path=${AUDIT_LOG}`,
  `--runtime-config=${UNUSED_APIS.map((api) => `${api}=false`).join()}`,
  `--disable-admission-plugins=${UNUSED_PLUGINS.join()}`,
  '--feature-gates=DynamicResourceAllocation=false',
  '--enable-priority-and-fairness=false',
  '--watch-cache=false',
];
const ATTEMPTS = 3;

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

/** etcd and kube-apiserver, with no nodes and no controllers. */
export async function startControlPlane(folder: string) {
  const bin = join(await install('cluster'), 'bin');
  const [authority, staticToken] = [createAuthority(), randomUUID()];
  let webhook = createWebhook([]);
  const webhookServer = await serve((request) => webhook.handle(request));
  writeFiles({ folder, authority, staticToken, webhookUrl: webhookServer.url });
  const etcd = startEtcd(bin, folder);
  const stopOthers = () => Promise.all([etcd.daemon.stop(), webhookServer.close()]);
  const { url, client, apiServer } = await startApiServer(bin, folder, authority, etcd.daemon).catch(
    async (error) => {
      await stopOthers();
      throw error;
    },
  );
  const atStart = await etcd.revisions();

  return {
    folder,
    url,
    authority,
    staticToken,
    client,
    apiServer,
    stop: async () => void (await Promise.all([apiServer.stop(), stopOthers()])),

    useWebhook(next: typeof webhook): void {
      webhook = next;
    },

    /** An idle control plane keeps waking up, and a dozen of them wait in the pools. */
    suspend(): void {
      for (const daemon of [apiServer, etcd.daemon]) daemon.signal('SIGSTOP');
    },

    /** Resolves once it answers again. */
    async resume(): Promise<void> {
      for (const daemon of [etcd.daemon, apiServer]) daemon.signal('SIGCONT');
      if (!(await becomesReady(client, [etcd.daemon, apiServer])))
        throw new Error(`The cluster ended.\netcd: ${etcd.daemon.log}\nkube-apiserver: ${apiServer.log}`);
    },

    /** Makes it as empty as it was at its start. False if that cannot be done. */
    async reset(): Promise<boolean> {
      webhook = createWebhook([]);
      if (apiServer.hasExited) return false;
      apiServer.signal('SIGCONT');
      if (!(await etcd.goBackTo(atStart))) return false;
      // The authorizer learns of changes in order, so once it knows a new grant it has forgotten the old ones.
      await createChores(client, AbortSignal.timeout(60_000)).grant(`lab-${randomUUID()}`, 'read');
      truncateSync(join(folder, AUDIT_LOG));
      return true;
    },
  };
}

async function startApiServer(bin: string, folder: string, authority: Authority, etcd: Daemon) {
  // Another process can take the port between its choice and its use.
  for (let attempt = 1; ; attempt++) {
    const url = await freeUrl();
    const flags = [...API_SERVER_FLAGS, `--secure-port=${new URL(url).port}`];
    const apiServer = startDaemon(join(bin, 'kube-apiserver'), flags, folder);
    const client = createClient(url, authority);
    if (await becomesReady(client, [etcd, apiServer])) return { url, client, apiServer };
    if (attempt === ATTEMPTS || etcd.hasExited) {
      await apiServer.stop();
      throw new Error(`The cluster did not start.\netcd: ${etcd.log}\nkube-apiserver: ${apiServer.log}`);
    }
  }
}

async function becomesReady(client: ReturnType<typeof createClient>, daemons: Daemon[]): Promise<boolean> {
  const hasFailed = () => daemons.some((daemon) => daemon.hasExited);
  const answers = (path: string) =>
    client.send('GET', path).then(
      ({ status }) => status === 200,
      () => false,
    );
  await until(
    async () => hasFailed() || ((await answers('/readyz')) && answers('/api/v1/namespaces/default')),
  );
  return !hasFailed();
}

async function freeUrl(): Promise<string> {
  const placeholder = await serve(() => 'reset');
  await placeholder.close();
  return placeholder.url.replace('http:', 'https:');
}

function writeFiles({ folder, authority, webhookUrl, staticToken }: Settings): void {
  const { cert, key } = authority.server();
  const files = {
    'ca.crt': authority.cert,
    'server.crt': cert,
    'server.key': key,
    'tokens.csv': `${staticToken},static,static,system:masters`,
    'audit-policy.json': JSON.stringify(AUDIT_POLICY),
    'webhook.json': kubeconfig({ server: webhookUrl }, {}),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
}

export function kubeconfig(cluster: object, user: object): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster }],
    users: [{ name: 'lab', user }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    'current-context': 'lab',
  });
}
