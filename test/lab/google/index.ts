import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { Authenticator } from '../authenticator.ts';
import { createAuthority } from '../certificates.ts';
import { type Outcome, type Request, serve } from '../serve.ts';
import { answerContainer, type ClusterOptions, type Clusters, newCluster } from './container.ts';
import { Directory, EMAIL_SCOPE } from './directory.ts';
import { GoogleError } from './errors.ts';
import { createPool } from './federation.ts';
import { answerIamCredentials } from './iam-credentials.ts';
import { createLogins } from './logins.ts';
import { answerMetadata, answerToken, answerTokenInfo, answerUserInfo } from './oauth.ts';
import { startProxy } from './proxy.ts';

export { LOCATION } from './container.ts';
export { CLOUD_SCOPE, DEFAULT_SCOPES, EMAIL_SCOPE, PROJECT } from './directory.ts';
export { AUDIENCE, AWS_KEYS, AWS_TYPE, federatedName } from './federation.ts';
export { impersonationUrl } from './logins.ts';

/** Each service's real host, and its paths. Over plain HTTP, one loopback port answers them all. */
const SERVICES = [
  ['token', 'oauth2.googleapis.com', /^\/token$/],
  ['tokeninfo', 'oauth2.googleapis.com', /^\/tokeninfo$/],
  ['userinfo', 'openidconnect.googleapis.com', /^\/v1\/userinfo$/],
  ['sts', 'sts.googleapis.com', /^\/v1\/token$/],
  ['token', 'sts.googleapis.com', /^\/v1\/oauthtoken$/],
  ['iam', 'iamcredentials.googleapis.com', /^\/v1\/projects\/.*\/serviceAccounts\//],
  ['container', 'container.googleapis.com', /^\/v1(beta1)?\/projects\//],
  ['metadata', 'metadata.google.internal', /^\/computeMetadata\//],
] as const;

export type Service = (typeof SERVICES)[number][0];
export type Google = Awaited<ReturnType<typeof startGoogle>>;

/** Google's login services and the GKE API, reached under their real names through a proxy in `env`. */
export async function startGoogle() {
  const directory = new Directory();
  const pool = createPool(directory);
  const clusters: Clusters = { all: new Set(), missingZones: [] };
  const machine: { account?: string | undefined } = {};
  const calls: (Request & { service: Service })[] = [];
  const faults: { service: Service; outcome: Outcome }[] = [];

  const answers: Record<Service, (request: Request) => Outcome> = {
    token: (request) => ({ body: answerToken(request, directory) }),
    tokeninfo: (request) => ({ body: answerTokenInfo(request, directory) }),
    userinfo: (request) => ({ body: answerUserInfo(request, directory) }),
    sts: (request) => ({ body: pool.answerSts(request) }),
    iam: (request) => ({ body: answerIamCredentials(request, directory) }),
    container: (request) => ({ body: answerContainer(request, clusters, directory) }),
    metadata: (request) => answerMetadata(request, machine.account, directory),
  };

  function answer(request: Request): Outcome {
    const { hostname, pathname } = request.url;
    const service = SERVICES.find(
      ([, host, paths]) => [host, '127.0.0.1'].includes(hostname) && paths.test(pathname),
    )?.[0];
    if (!service) return { status: 404, body: 'Not Found' };
    calls.push({ ...request, service });
    const fault = faults.find((each) => each.service === service);
    if (fault) {
      faults.splice(faults.indexOf(fault), 1);
      return fault.outcome;
    }
    try {
      return answers[service](request);
    } catch (error) {
      if (error instanceof GoogleError) return error.reply;
      throw error;
    }
  }

  /** As on GKE, a token without the email scope is known by its account's number. */
  const authenticator: Authenticator = (token) => {
    if (!token.startsWith('ya29.')) return undefined;
    const grant = directory.grants.get(token);
    if (!grant) return { refused: 'unknown token' };
    const { kind, name, id } = grant.account;
    const user = kind === 'federated' || grant.scopes.includes(EMAIL_SCOPE) ? name : id;
    return directory.live(token) ? { user, issuedAt: grant.issuedAt } : { refused: 'expired', user };
  };

  const hosts = [...new Set(SERVICES.map(([, host]) => host))];
  const authority = createAuthority('tfauth lab Google');
  const secure = await serve(answer, authority.server(...hosts));
  const plain = await serve(answer);
  const routes = new Map<string, string>(hosts.map((host) => [host, secure.url]));
  const proxy = await startProxy(routes);
  const trustFolder = await mkdtemp(path.join(tmpdir(), 'tfauth-google-'));
  await writeFile(path.join(trustFolder, 'ca.pem'), authority.cert);

  return {
    ...createLogins(directory),
    url: plain.url,
    /** Leads the provider and tfauth here, and nowhere else. Go reads SSL_CERT_FILE on Linux only. */
    env: {
      HTTPS_PROXY: proxy.url,
      SSL_CERT_FILE: path.join(trustFolder, 'ca.pem'),
      SSL_CERT_DIR: trustFolder,
      GCE_METADATA_HOST: new URL(plain.url).host,
      METADATA_SERVER_DETECTION: 'none',
    },
    /** Host names that the proxy knows, with the loopback URL of each. */
    routes,
    /** Set `directory.tokenLifetime` to shorten tokens. */
    directory,
    /** Set `machine.account` to attach a service account to the metadata server. */
    machine,
    clusters,
    calls,
    authenticator,
    identityToken: pool.identityToken,
    /** Push a job to it for the pool to trust its assertions. */
    pipelines: pool.pipelines,
    addCluster(options: ClusterOptions) {
      const cluster = newCluster(options);
      clusters.all.add(cluster);
      return cluster;
    },
    /** Ends a token's life now. */
    expire(token: string) {
      const grant = directory.grants.get(token);
      if (grant) grant.expiresAt = Date.now();
    },
    /** Revokes every token of the account with this address, and gives it no more. */
    endSession(name: string) {
      directory.ended.add(name);
      for (const grant of directory.grants.values())
        if (grant.account.name === name) grant.expiresAt = Date.now();
    },
    /** Takes a permission such as `container.clusters.get` from an account, until the result is called. */
    deny(name: string, permission: string): () => void {
      const denial = { name, permission };
      directory.denials.add(denial);
      return () => void directory.denials.delete(denial);
    },
    /** The service's next calls get these outcomes in place of answers. */
    failNext(service: Service, ...outcomes: Outcome[]) {
      faults.push(...outcomes.map((outcome) => ({ service, outcome })));
    },
    async close() {
      await Promise.all([proxy.close(), secure.close(), plain.close()]);
      await rm(trustFolder, { recursive: true, force: true });
    },
  };
}
