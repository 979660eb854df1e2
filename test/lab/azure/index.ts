import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority } from '../certificates.ts';
import { type Outcome, type Request, serve } from '../serve.ts';
import { authenticatorFor, discovery, tokenEndpoint } from './entra.ts';
import { azScript, azureCli, devOpsOidc, githubOidc, managedIdentity } from './logins.ts';
import { type AksCluster, metadata, resourceManager } from './resource-manager.ts';
import { type Application, createTenant } from './tenant.ts';

export type Azure = Awaited<ReturnType<typeof startAzure>>;

/** An Azure cloud on loopback, with one tenant and one subscription, found through `metadata_host`. */
export async function startAzure() {
  const tenant = createTenant();
  const clusters: AksCluster[] = [];
  const requests: Request[] = [];
  /** Each sees every request first, and may answer in the service's place. */
  const faults: ((request: Request) => Outcome | undefined)[] = [];

  const handle = (request: Request): Outcome => {
    requests.push(request);
    const path = request.url.pathname;
    const fault = faults.reduce<Outcome | undefined>((found, next) => found ?? next(request), undefined);
    if (fault) return fault;
    if (path === '/metadata/endpoints') return metadata(request);
    if (path === '/metadata/identity/oauth2/token') return managedIdentity(tenant, request);
    if (path === '/github/idtoken') return githubOidc(tenant, request);
    if (path === '/devops/oidctoken') return devOpsOidc(tenant, request);
    if (path === '/az') return azureCli(tenant, request);
    if (path.endsWith('/oauth2/v2.0/token')) return tokenEndpoint(tenant, request);
    if (path.endsWith('/v2.0/.well-known/openid-configuration')) return discovery(request);
    if (path.startsWith('/subscriptions/')) return resourceManager(tenant, clusters, request);
    return { status: 404, body: { message: `The lab has no ${path}` } };
  };
  const authority = createAuthority('tfauth lab Azure');
  const secure = await serve(handle, authority.server('127.0.0.1', 'localhost', 'azure.test'));
  const plain = await serve(handle);

  const folder = mkdtempSync(join(tmpdir(), 'tfauth-azure-'));
  const [caFile, bin] = [join(folder, 'ca.pem'), join(folder, 'bin')];
  writeFileSync(caFile, authority.cert);
  mkdirSync(bin);
  writeFileSync(join(bin, 'az'), azScript(`${plain.url}/az`), { mode: 0o755 });
  writeFileSync(join(bin, 'az.cmd'), `@"${process.execPath}" "%~dp0az" %*\r\n`);

  /** Where the cloud is. It holds no login. */
  const env = {
    ARM_METADATA_HOSTNAME: new URL(secure.url).host,
    ARM_TENANT_ID: tenant.tenantId,
    ARM_SUBSCRIPTION_ID: tenant.subscriptionId,
    ARM_MSI_ENDPOINT: `${plain.url}/metadata/identity/oauth2/token`,
    SSL_CERT_FILE: caFile,
    SSL_CERT_DIR: folder,
  };
  const as = ({ clientId }: Application) => ({ ...env, ARM_CLIENT_ID: clientId });
  return {
    ...tenant,
    url: secure.url,
    ca: authority.cert,
    clusters,
    requests,
    faults,
    authenticator: authenticatorFor(tenant),
    env,
    /** The whole environment of each kind of login. */
    login: {
      secret: (application: Application) => ({ ...as(application), ARM_CLIENT_SECRET: application.secret }),
      github: (application: Application) => ({
        ...as(application),
        ARM_USE_OIDC: 'true',
        ACTIONS_ID_TOKEN_REQUEST_URL: `${secure.url}/github/idtoken?api-version=2.0`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: application.requestToken,
      }),
      devOps: (application: Application) => ({
        ...as(application),
        ARM_USE_OIDC: 'true',
        ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID: application.serviceConnectionId,
        SYSTEM_OIDCREQUESTURI: `${secure.url}/devops/oidctoken`,
        SYSTEM_ACCESSTOKEN: application.requestToken,
      }),
      managedIdentity: (application: Application) => ({ ...as(application), ARM_USE_MSI: 'true' }),
      cli: ({ clientId }: Application) => ({ ...env, PATH: bin, AZURE_CONFIG_DIR: join(folder, clientId) }),
    },
    async close() {
      await Promise.all([secure.close(), plain.close()]);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
