import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Authority } from '../certificates.ts';
import { install } from '../programs/install.ts';
import { serve } from '../serve.ts';
import { until } from '../until.ts';
import { AUDIT_LOG, AUDIT_POLICY } from './audit.ts';
import { createClient } from './client.ts';
import { type Daemon, startDaemon } from './daemon.ts';

interface Settings {
  readonly folder: string;
  readonly authority: Authority;
  readonly webhookUrl: string;
  /** Tokens of cluster administrators, by user name. */
  readonly staticTokens: Readonly<Record<string, string>>;
}

// etcd wants a port even in a socket's name. The sockets are files in the working folder.
const ETCD_URL = 'unix://etcd:0';
const ETCD_FLAGS = [
  '--data-dir=etcd',
  `--listen-client-urls=${ETCD_URL}`,
  `--advertise-client-urls=${ETCD_URL}`,
  '--listen-peer-urls=unix://peer:0',
  '--unsafe-no-fsync',
];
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

/** etcd and kube-apiserver, with no nodes and no controllers. */
export async function startControlPlane(settings: Settings) {
  const { folder, authority } = settings;
  const bin = join(await install('cluster'), 'bin');
  writeFiles(settings);
  const etcd = startDaemon(join(bin, 'etcd'), ETCD_FLAGS, folder);

  // Another process can take the port between its choice and its use.
  for (let attempt = 1; ; attempt++) {
    const url = await freeUrl();
    const flags = [...API_SERVER_FLAGS, `--secure-port=${new URL(url).port}`];
    const apiServer = startDaemon(join(bin, 'kube-apiserver'), flags, folder);
    const client = createClient(url, authority);
    const stop = async () => void (await Promise.all([apiServer.stop(), etcd.stop()]));
    if (await becomesReady(client, [etcd, apiServer])) return { url, client, apiServer, stop };
    if (attempt === ATTEMPTS || etcd.hasExited) {
      await stop();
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

function writeFiles({ folder, authority, webhookUrl, staticTokens }: Settings): void {
  const { cert, key } = authority.server();
  const tokens = Object.entries(staticTokens).map(
    ([user, token]) => `${token},${user},${user},system:masters`,
  );
  const files = {
    'ca.crt': authority.cert,
    'server.crt': cert,
    'server.key': key,
    'tokens.csv': tokens.join('\n'),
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
