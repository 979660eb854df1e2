import { setTimeout as sleep } from 'node:timers/promises';
import type { Authenticator } from '../authenticator.ts';
import { until } from '../until.ts';
import { readAuditLog } from './audit.ts';
import { createChores } from './chores.ts';
import { kubeconfig } from './control-plane.ts';
import type { ControlPlanes } from './pool.ts';
import { createWebhook } from './webhook.ts';

/** What to tell tfauth of a token's life when a test uses `expireTokens`. */
export const SHORT_LIFETIME = '5s';
const SHORT_LIFETIME_WITH_SLACK_MS = 8000;

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster(controlPlanes: ControlPlanes, authenticators: Authenticator[]) {
  const controlPlane = await controlPlanes.take();
  const { folder, url, authority, staticToken, client, apiServer } = controlPlane;
  const webhook = createWebhook(authenticators);
  controlPlane.useWebhook(webhook);
  const takenAt = Date.now();
  const stopped = new AbortController();
  const { signal } = stopped;
  const statusFor = async (token: string) => (await client.send('GET', '/api', { token })).status;
  async function untilRefused(tokens: Iterable<string>): Promise<void> {
    for (const token of tokens) await until(async () => (await statusFor(token)) === 401, signal);
  }

  let forgotten = 0;
  const requests = () => readAuditLog(folder, takenAt).slice(forgotten);

  return {
    ...createChores(client, signal),
    host: url,
    ca: authority.cert,
    authority,
    /** An administrator's token that never expires. Its user is `static`. */
    staticToken,
    /** For fixtures that take `var.host` and `var.cluster_ca`. */
    env: { TF_VAR_host: url, TF_VAR_cluster_ca: authority.cert },
    admin: client,
    /** Push to it to plug in another cloud. */
    authenticators,
    reviews: webhook.reviews,

    requests,
    /** The users that requests arrived as, sorted. */
    identities: () => [...new Set(requests().flatMap(({ user }) => user ?? []))].sort(),
    refusals: () => requests().filter(({ status }) => status === 401 || status === 403),
    /** Starts the three lists above afresh, as between a control and the real run. */
    forgetRequests() {
      forgotten += requests().length;
    },

    /** 200 or 401. */
    statusFor,

    /**
     * Lets every token issued so far grow old, and resolves once the API server really refuses them. Later
     * tokens live on, so a slow machine cannot expire one by accident. A token whose authenticator gives no
     * `issuedAt` counts as issued when the cluster first saw it.
     */
    async expireTokens({ afterMs = SHORT_LIFETIME_WITH_SLACK_MS } = {}): Promise<void> {
      const issuedUpTo = Date.now();
      // Tokens are dated in whole seconds, and the next one must count as later.
      await sleep(Math.max(afterMs, 1000), undefined, { signal });
      await untilRefused(webhook.expireUpTo(issuedUpTo));
    },

    /** Resolves once the API server refuses every token that it remembers as good and its cloud no longer does. */
    forgetEndedTokens: async () => untilRefused(await webhook.endedTokens()),

    /** A kubeconfig's text, by default for the `static` user. */
    kubeconfig: (user: object = { token: staticToken }) =>
      kubeconfig({ server: url, 'certificate-authority-data': btoa(authority.cert) }, user),

    /** The endpoint takes connections and never answers, until `thaw`. */
    freeze: () => apiServer.signal('SIGSTOP'),
    thaw: () => apiServer.signal('SIGCONT'),

    /** The endpoint refuses connections from now on. */
    async stop(): Promise<void> {
      stopped.abort(new Error('The cluster was stopped'));
      await controlPlane.stop();
    },

    /** The lab calls this when the test is over. */
    async release(): Promise<void> {
      stopped.abort(new Error('The test is over'));
      await controlPlanes.giveBack(controlPlane);
    },
  };
}
