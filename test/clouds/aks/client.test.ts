import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { TfauthError } from '../../../src/base/errors.ts';
import { aksTokenCommand } from '../../../src/cli/commands/token-aks.ts';
import { namedEnvironment } from '../../../src/clouds/aks/endpoints.ts';
import { aks } from '../../../src/clouds/aks/index.ts';
import { setUp } from './setup.ts';

const { azure, client, request, mint, loginOf, file } = await setUp();
const { login } = azure;
const [machine, app] = [azure.addApplication(), azure.addApplication()];
const sample = (name) => readFileSync(new URL(`certificates/${name}`, import.meta.url));
app.certificate = sample('client.pem').toString();

const { clientId } = app;
const asApp = { ARM_CLIENT_ID: clientId };
const inline = (name, password) => ({
  client_certificate: sample(name).toString('base64'),
  client_certificate_password: password,
});
const paths = () => azure.requests.map(({ url }) => url.pathname.replace(azure.tenantId, 'TENANT'));
const at = (end, outcome) =>
  azure.faults.push(({ url }) => (url.pathname.endsWith(end) ? outcome() : undefined));

async function failure(minting) {
  const error = await minting.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TfauthError);
  for (const secret of [app.secret, app.requestToken, 'eyJ']) expect(error.message).not.toContain(secret);
  return error.message;
}

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe('login methods', () => {
  it.each([
    ['secret', 'secret'],
    ['github', 'assertion'],
    ['devOps', 'assertion'],
    ['managedIdentity', 'managed identity'],
    ['cli', 'cli'],
  ])('%s gives a new token each time, and says when it ends', async (kind, method) => {
    azure.lifetimes.token = 600_000;
    const before = Date.now();
    expect(await loginOf(login[kind](app))).toEqual([method, clientId]);
    const minted = await mint(login[kind](app));
    const after = Date.now();
    expect(azure.issued.map(({ token }) => token).indexOf(minted.token)).toBe(1);
    expect(minted).toMatchObject({ loginEndsAt: undefined, folderBound: false });
    expect(minted.issuedAt).toBeGreaterThanOrEqual(before);
    expect(minted.expiresAt).toBeGreaterThan(before + 597_000);
    expect(minted.expiresAt).toBeLessThanOrEqual(after + 600_000);
    expect(minted.token).toMatch(new RegExp(aks.tokenPattern));
  });

  it.each(['github', 'devOps'])('%s is asked for a new assertion each time', async (kind) => {
    await mint(login[kind](app));
    await mint(login[kind](app));
    expect(new Set(azure.exchanged.map(({ assertion }) => assertion)).size).toBe(2);
  });

  it.each([
    ['aes-with-chain.pfx', 'password'],
    ['aes-non-ascii.pfx', 'pässwörd€'],
    ['aes-no-password.pfx', null],
    ['legacy.pfx', 'pässwörd€'],
  ])('opens the certificate %s', async (name, password) => {
    expect(await loginOf(asApp, inline(name, password))).toEqual(['certificate', clientId]);
  });

  it("reads relative paths from Terraform's folder, and says so", async () => {
    file('client.pfx', sample('aes-no-password.pfx'));
    file('id', `${clientId}\r\n`);
    const args = { client_certificate_path: 'client.pfx', client_id_file_path: 'id' };
    expect(await loginOf({}, args)).toEqual(['certificate', clientId]);
    expect(await mint({}, args)).toMatchObject({ folderBound: true });
    expect(await mint({ ...login.cli(app), AZURE_CONFIG_DIR: clientId })).toMatchObject({
      folderBound: true,
    });
  });

  it('reads a secret from a file', async () => {
    const env = { ...asApp, ARM_CLIENT_SECRET_FILE_PATH: file('secret', `${app.secret}\n`) };
    expect(await loginOf(env)).toEqual(['secret', clientId]);
  });

  it('says when a fixed assertion ends', async () => {
    const { loginEndsAt, expiresAt } = await mint(asApp, {
      use_oidc: true,
      oidc_token: azure.assertion(app),
    });
    expect(loginEndsAt).toBe(expiresAt);
  });

  it.each([
    (path) => ({ ...asApp, ARM_USE_OIDC: '1', ARM_OIDC_TOKEN_FILE_PATH: path }),
    (path) => ({
      ARM_USE_AKS_WORKLOAD_IDENTITY: 'True',
      ARM_TENANT_ID: '',
      AZURE_TENANT_ID: azure.tenantId,
      AZURE_CLIENT_ID: clientId,
      AZURE_FEDERATED_TOKEN_FILE: path,
    }),
  ])('follows a token file as it is rotated (%#)', async (envFor) => {
    const assertions = [azure.assertion(app), azure.assertion(app)];
    for (const assertion of assertions) {
      expect(await mint(envFor(file('assertion', assertion)))).toMatchObject({ loginEndsAt: undefined });
    }
    expect(azure.exchanged.map(({ assertion }) => assertion)).toEqual(assertions);
  });

  it("uses the machine's own identity when no client is named", async () => {
    const args = { use_msi: 'true', msi_api_version: '2019-08-01' };
    expect(await loginOf({}, args)).toEqual(['managed identity', machine.clientId]);
    expect(azure.requests[0].url.searchParams.get('api-version')).toBe('2019-08-01');
  });

  it.each([
    [{}, ['--subscription', azure.subscriptionId]],
    [{ ARM_SUBSCRIPTION_ID: '' }, ['--tenant', azure.tenantId]],
    [{ ARM_SUBSCRIPTION_ID: '', AZUREPS_HOST_ENVIRONMENT: 'cloud-shell/1.0' }, []],
  ])('tells az which account to use (%#)', async (env, account) => {
    await mint({ ...login.cli(app), ...env });
    expect(JSON.parse(azure.requests.at(-1).body).words.slice(4)).toEqual([...account, '--output', 'json']);
  });
});

describe('precedence', () => {
  it("takes the first method that is configured, in the provider's order", async () => {
    const env = {
      ...login.cli(app),
      ...login.managedIdentity(app),
      ...login.devOps(app),
      ...login.secret(app),
      ARM_OIDC_TOKEN: azure.assertion(app),
      ARM_CLIENT_CERTIFICATE: sample('aes-no-password.pfx').toString('base64'),
    };
    const next = async (changes) => {
      azure.requests.length = 0;
      const [method] = await loginOf(Object.assign(env, changes));
      return [method, ...paths().filter((path) => /github|devops/.test(path))];
    };
    expect(await next({})).toEqual(['certificate']);
    expect(await next({ ARM_CLIENT_CERTIFICATE: '' })).toEqual(['secret']);
    expect(await next({ ARM_CLIENT_SECRET: '' })).toEqual(['assertion']);
    expect(await next({ ARM_OIDC_TOKEN: '' })).toEqual(['assertion', '/devops/oidctoken']);
    const onGithub = { ...login.github(app), ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID: '' };
    expect(await next(onGithub)).toEqual(['assertion', '/github/idtoken']);
    expect(await next({ ARM_USE_OIDC: 'false' })).toEqual(['managed identity']);
    expect(await next({ ARM_USE_MSI: '0' })).toEqual(['cli']);
    expect(await failure(mint(env, { use_cli: false }))).toContain('no Azure login is configured');
  });

  it('never falls back from a method that fails', async () => {
    const env = { ...login.managedIdentity(app), ...login.github(app), ARM_CLIENT_SECRET: 'wrong' };
    expect(await failure(mint(env))).toMatch(/AADSTS7000215.*the secret's value/);
    expect(paths()).toEqual(['/metadata/endpoints', '/TENANT/oauth2/v2.0/token']);
  });

  it('prefers an argument, even an empty one, to its variable, but not a null', async () => {
    const env = { ...login.secret(machine), ARM_USE_MSI: 'true' };
    const own = { client_id: clientId, client_secret: app.secret };
    expect(await loginOf(env, own)).toEqual(['secret', clientId]);
    expect(await loginOf(env, { client_id: null, client_secret: null })).toEqual([
      'secret',
      machine.clientId,
    ]);
    expect(await loginOf(env, { client_secret: '' })).toEqual(['managed identity', machine.clientId]);
  });

  it.each(['ARM_TENANT_ID', 'ARM_CLIENT_ID'])('passes over a secret with no %s', async (name) => {
    const [method] = await loginOf({ ...login.secret(app), ARM_USE_MSI: 'true', [name]: '' });
    expect(method).toBe('managed identity');
  });

  it("prefers ARM_OIDC_* to the CI system's variables, and knows azapi's name for a connection", async () => {
    const env = {
      ...login.github(machine),
      ...asApp,
      ARM_OIDC_REQUEST_URL: login.devOps(app).SYSTEM_OIDCREQUESTURI,
      ARM_OIDC_REQUEST_TOKEN: app.requestToken,
      ARM_OIDC_AZURE_SERVICE_CONNECTION_ID: app.serviceConnectionId,
    };
    expect(await loginOf(env)).toEqual(['assertion', clientId]);
  });

  it('ignores AZURE_* without use_aks_workload_identity', async () => {
    const env = {
      ARM_USE_OIDC: 'true',
      ARM_USE_MSI: 'true',
      AZURE_CLIENT_ID: clientId,
      AZURE_CLIENT_SECRET: app.secret,
      AZURE_FEDERATED_TOKEN_FILE: file('assertion', azure.assertion(app)),
    };
    expect(await loginOf(env)).toEqual(['managed identity', machine.clientId]);
  });

  it("ignores this process's own environment", async () => {
    for (const [name, value] of Object.entries(login.secret(machine))) vi.stubEnv(name, value);
    vi.stubEnv('AZURE_AUTHORITY_HOST', `${azure.url}/elsewhere`);
    vi.stubEnv('AZURE_REGIONAL_AUTHORITY_NAME', 'westus');
    vi.stubEnv('AZURE_CONFIG_DIR', clientId);
    const byName = { metadata_host: `localhost:${new URL(azure.url).port}` };
    expect(await loginOf(login.github(app), byName)).toEqual(['assertion', clientId]);
    expect(await failure(mint({ PATH: login.cli(app).PATH }))).toMatch(/ERROR: Please run 'az login'/);
  });
});

describe('the route to Azure', () => {
  it.each([
    ['public', 'login.microsoftonline.com', 'management.azure.com'],
    ['USGovernment', 'login.microsoftonline.us', 'management.usgovcloudapi.net'],
    ['dod', 'login.microsoftonline.us', 'management.usgovcloudapi.net'],
    ['china', 'login.chinacloudapi.cn', 'management.chinacloudapi.cn'],
  ])('knows the hosts of %s', (name, authority, manager) => {
    const expected = { authority: `https://${authority}`, resourceManager: `https://${manager}` };
    expect(namedEnvironment(name)).toEqual(expected);
  });

  it('names the clouds that it knows', () => {
    expect(() => namedEnvironment('german')).toThrow('must be public, usgovernment or china, not "german"');
  });

  it('trusts SSL_CERT_FILE and SSL_CERT_DIR, and nothing unnamed', async () => {
    const env = login.secret(app);
    await mint({ ...env, SSL_CERT_FILE: 'missing' });
    await mint({ ...env, SSL_CERT_DIR: 'missing' });
    const untrusting = mint({ ...env, SSL_CERT_FILE: 'missing', SSL_CERT_DIR: 'missing' });
    expect(await failure(untrusting)).toContain('name its CA in SSL_CERT_FILE');
  });

  it("goes through the proxy of Terraform's environment", async () => {
    const tunnels = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      const onward = connect(Number(new URL(azure.url).port), '127.0.0.1');
      for (const end of [socket, onward]) end.on('error', () => end.destroy());
      socket.pipe(onward).pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const env = { ...login.secret(app), HTTPS_PROXY: `127.0.0.1:${proxy.address().port}` };
    expect(await loginOf(env, { metadata_host: 'azure.test' })).toEqual(['secret', clientId]);
    expect(tunnels).toEqual(['azure.test:443', 'azure.test:443']);
  });

  it('tries again when throttled', async () => {
    const replies = [{ status: 429, body: {} }];
    at('/token', () => replies.shift());
    expect(await loginOf(login.secret(app))).toEqual(['secret', clientId]);
    expect(replies).toEqual([]);
  });

  it.each([
    ['secret', '/endpoints'],
    ['secret', '/token'],
    ['github', '/idtoken'],
    ['managedIdentity', '/token'],
    ['cli', '/az'],
  ])('gives up on the signal when %s hangs at %s', async (kind, end) => {
    const controller = new AbortController();
    at(end, () => {
      controller.abort();
      return 'hang';
    });
    const minting = mint(login[kind](app), {}, { signal: controller.signal });
    expect(await failure(minting)).toContain('did not answer in time');
  });
});

describe('errors', () => {
  const oidc = (assertion) => ({ use_oidc: true, oidc_token: assertion });
  it.each([
    [oidc(azure.assertion(app, -1000)), /AADSTS700024.*Get a new assertion/],
    [oidc(azure.assertion(machine)), /AADSTS700213.*add a federated credential/],
    [{ client_secret: app.secret, client_id: 'other' }, /AADSTS700016.*check client_id/],
    [{ client_secret: app.secret, tenant_id: 'other' }, /AADSTS90002.*check tenant_id/],
    [{ client_secret: app.secret, tenant_id: '../x' }, /Invalid tenant id/],
    [{ client_secret: app.secret, metadata_host: azure.url }, /must be a host name/],
    [{ client_secret: app.secret, client_secret_file_path: file('other', 'x') }, /client_secret .* differs/],
    [{ client_id_file_path: file('other', 'x') }, /client_id .* differs/],
    [{ ...oidc('y'), oidc_token_file_path: file('other', 'x') }, /oidc_token .* differs/],
    [{ client_secret_file_path: app.secret }, /ARM_CLIENT_SECRET_FILE_PATH.*ENOENT/],
    [inline('aes-with-chain.pfx', 'wrong'), /ARM_CLIENT_CERTIFICATE_PASSWORD/],
    [inline('client.pem', ''), /must be a PKCS#12/],
    [inline('no-key.pfx', 'password'), /must hold an RSA key/],
    [{ use_msi: 'yes' }, /ARM_USE_MSI.* must be true or false, not "yes"/],
    [{ use_msi: true, client_id: 'other' }, /Identity not found.*assign the identity/],
    [{ use_msi: true, msi_endpoint: 'nonsense' }, /msi_endpoint .* must be an http or https URL/],
    [{ client_id: ['a'] }, /client_id must be one value/],
    [{}, /az is not on the PATH/],
  ])('name the cause and the remedy: %$', async (args, message) => {
    expect(await failure(mint(asApp, args))).toMatch(message);
  });

  it('says what a CI job lacks', async () => {
    const github = mint(login.github(app), { oidc_request_token: 'wrong' });
    expect(await failure(github)).toMatch(/Bad credentials.*id-token: write/);
    const devOps = mint(login.devOps(app), { ado_pipeline_service_connection_id: 'wrong' });
    expect(await failure(devOps)).toContain('may use the service connection');
  });

  it.each([
    [{ status: 400, body: { error_description: `bad ${app.secret}` } }, 'bad [redacted]'],
    [{ body: `<html>${app.secret}` }, 'cannot read'],
    [{ body: {} }, 'cannot read'],
    ['reset', 'cannot reach Entra ID'],
  ])('keep the secret out of a strange reply: %$', async (outcome, message) => {
    at('/token', () => outcome);
    expect(await failure(mint(login.secret(app)))).toContain(message);
  });
});

describe('identify', () => {
  it('needs no request for a token that is still valid', async () => {
    const info = await client.identify(azure.token(app).token, request({}));
    expect(info).toMatchObject({
      expired: false,
      principal: { id: `${azure.tenantId}/${app.objectId}` },
    });
    expect(paths()).toEqual([]);
  });

  it("calls a token expired only by Entra's clock", async () => {
    azure.lifetimes.token = -60_000;
    const { token } = azure.token(app);
    expect(await client.identify(token, request({}))).toMatchObject({ expired: true });
    const date = new Date(Date.now() - 3_600_000).toUTCString();
    at('/openid-configuration', () => ({ headers: { date }, body: {} }));
    expect(await client.identify(token, request({}))).toMatchObject({ expired: false });
  });
});

describe('describe', () => {
  const privately = { apiServerAccessProfile: { enablePrivateCluster: true }, privateFQDN: 'inner.test' };
  const listed = { apiServerAccessProfile: { authorizedIPRanges: ['192.0.2.0/24'] } };
  const cluster = (name, resourceGroup, properties) => {
    const host = `https://${resourceGroup}-${name}.test:443`;
    azure.clusters.push({ name, resourceGroup, host, ca: `CA of ${name}`, properties });
  };
  cluster('prod', 'a', listed);
  cluster('prod', 'b', privately);
  cluster('dev', 'b', { powerState: { code: 'Stopped' } });
  const find = (ref, env = login.secret(app)) => client.describe(request(env, {}, { cluster: ref }));

  it('reads a cluster by name and resource group', async () => {
    expect(await find({ name: 'prod', location: 'a' })).toMatchObject({
      name: 'prod',
      host: 'https://a-prod.test:443',
      ca: 'CA of prod',
      status: 'Succeeded',
      publicEndpoint: true,
      allowedRanges: ['192.0.2.0/24'],
    });
  });

  it('finds one by host or by a unique name, on any page', async () => {
    expect(await find({ host: 'https://INNER.test:443' })).toMatchObject({ publicEndpoint: false });
    expect(await find({ name: 'dev' })).toMatchObject({ status: 'Stopped' });
    expect(await failure(find({ name: 'prod' }))).toContain('several AKS clusters named prod');
  });

  it('says that a cluster is gone only when Azure does', async () => {
    expect(await find({ name: 'gone', location: 'a' })).toBeUndefined();
    expect(await find({ name: 'prod', location: 'gone' })).toBeUndefined();
    const elsewhere = { ...login.secret(app), ARM_SUBSCRIPTION_ID: 'other' };
    expect(await failure(find({ name: 'prod', location: 'a' }, elsewhere))).toContain('SubscriptionNotFound');
    expect(await failure(find({ host: 'https://unseen.test' }))).toContain('sees no AKS cluster at');
  });

  it("does without the CA when it may not be read, and uses az's subscription", async () => {
    at('/listClusterUserCredential', () => ({ status: 403, body: {} }));
    const found = await find({ name: 'prod', location: 'b' }, { ...login.cli(app), ARM_SUBSCRIPTION_ID: '' });
    expect(found).toMatchObject({ host: 'https://inner.test:443' });
    expect(found).not.toHaveProperty('ca');
  });

  it('sends its token to no other origin', async () => {
    at('/managedClusters', () => ({ body: { value: [], nextLink: azure.env.ARM_MSI_ENDPOINT } }));
    expect(await failure(find({ name: 'dev' }))).toContain('will not follow');
  });
});

describe('tfauth token aks', () => {
  async function run(...words) {
    for (const name of Object.keys(process.env)) if (name.startsWith('ARM_')) vi.stubEnv(name, undefined);
    for (const [name, value] of Object.entries(request({}).identity.env)) vi.stubEnv(name, value);
    const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
    const command = aksTokenCommand().exitOverride().configureOutput({ writeErr: vi.fn() });
    await command.parseAsync(words, { from: 'user' });
    return write.mock.lastCall[0];
  }

  it('prints an ExecCredential or the bare token, as the identity of its flags', async () => {
    const secret = file('secret', app.secret);
    const credential = await run('--client-id', clientId, '--client-secret-file-path', secret);
    const raw = await run('--use-msi', '--raw');
    expect(azure.issued).toMatchObject([
      { method: 'secret', clientId, token: JSON.parse(credential).status.token },
      { method: 'managed identity', token: raw.trim() },
    ]);
  });

  it('refuses an empty flag', async () => {
    await expect(run('--use-msi', '--client-id', '')).rejects.toThrow('--client-id is empty');
  });
});
