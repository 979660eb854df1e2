import { describe, expect, test, vi } from 'vitest';
import { createGkeClient } from '../../../../src/clouds/gke/client.ts';
import { gke } from '../../../../src/clouds/gke/index.ts';
import { CLOUD_SCOPE, DEFAULT_SCOPES, federatedName, impersonationUrl } from '../../../lab/google/index.ts';
import { verifyJwt } from '../../../lab/google/jwt.ts';
import { failure, setUp } from '../setup.ts';

const GCLOUD_FILE = '.config/gcloud/application_default_credentials.json';

describe('which login wins', () => {
  test('each source beats all those after it', async () => {
    const { google, mintedAs, write } = await setUp();
    const names = ['arg', 'token', 'creds', 'cloud', 'gcloud', 'named', 'usual', 'machine'];
    const accounts = names.map((name) => google.serviceAccount(name));
    const [arg, token, creds, cloud, gcloud, named, usual, machine] = accounts;
    // A fixed token mints only through impersonation, so IAM's caller shows who won.
    const target = google.serviceAccount(
      'target',
      accounts.map(({ email }) => email),
    );
    const winner = async (args, env) => {
      await mintedAs({ ...args, impersonate_service_account: target.email }, env);
      const bearer = google.calls.findLast((call) => call.service === 'iam').headers.authorization;
      return google.directory.grants.get(bearer.replace('Bearer ', '')).account.name;
    };
    const variables = [
      [token, 'GOOGLE_OAUTH_ACCESS_TOKEN', token.token()],
      [creds, 'GOOGLE_CREDENTIALS', creds.json],
      [cloud, 'GOOGLE_CLOUD_KEYFILE_JSON', cloud.json],
      [gcloud, 'GCLOUD_KEYFILE_JSON', gcloud.json],
      [named, 'GOOGLE_APPLICATION_CREDENTIALS', write('named.json', named.key)],
    ];
    const env = Object.fromEntries(variables.map(([, name, value]) => [name, value]));
    google.machine.account = machine.email;
    expect(await winner({}, {})).toBe(machine.email);
    google.calls.length = 0;

    write(GCLOUD_FILE, usual.key);
    expect(await winner({ credentials: arg.json }, env)).toBe(arg.email);
    expect(await winner({ access_token: arg.token() }, env)).toBe(arg.email);
    for (const [account, name] of variables) {
      expect(await winner({}, env)).toBe(account.email);
      env[name] = '';
    }
    expect(await winner({}, env)).toBe(usual.email);
    expect(google.calls.map((call) => call.service)).not.toContain('metadata');
  });

  test('null and empty arguments count as absent', async () => {
    const { google, mintedAs } = await setUp();
    const { email, json } = google.serviceAccount('deploy');
    for (const nothing of [null, '']) {
      const args = Object.fromEntries(Object.keys(gke.identityArguments).map((name) => [name, nothing]));
      expect(await mintedAs(args, { GOOGLE_CREDENTIALS: json })).toBe(email);
    }
    expect(await mintedAs({ external_credentials: [], scopes: [] }, { GOOGLE_CREDENTIALS: json })).toBe(
      email,
    );
  });

  test("ignores this process's environment, and CLOUDSDK_CONFIG as the provider does", async ({
    onTestFinished,
  }) => {
    const { google, mintedAs, write, folder } = await setUp();
    const [right, wrong] = [google.serviceAccount('right'), google.serviceAccount('wrong')];
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('GOOGLE_CREDENTIALS', wrong.json);
    vi.stubEnv('GOOGLE_APPLICATION_CREDENTIALS', write('application_default_credentials.json', wrong.key));
    vi.stubEnv('HTTPS_PROXY', google.url);
    write(GCLOUD_FILE, right.key);
    expect(await mintedAs({}, { CLOUDSDK_CONFIG: folder })).toBe(right.email);
  });
});

describe('a service account key', () => {
  test('gives a new token at each mint, with its real expiry and the default scopes', async () => {
    const { google, mint } = await setUp();
    google.directory.tokenLifetime = 600_000;
    const args = { credentials: google.serviceAccount('deploy').json };
    const [first, second] = [await mint(args), await mint(args)];
    expect(second.token).not.toBe(first.token);
    const grant = google.directory.grants.get(second.token);
    expect(grant.scopes).toEqual(DEFAULT_SCOPES);
    expect(second.issuedAt).toBeLessThanOrEqual(grant.issuedAt);
    expect(Math.abs(second.expiresAt - grant.expiresAt)).toBeLessThan(30_000);
  });

  test('is sent to its own token_uri, addressed to it', async () => {
    const { google, mintedAs } = await setUp();
    const { email, key } = google.serviceAccount('deploy');
    const token_uri = `${google.url}/token`;
    expect(await mintedAs({ credentials: JSON.stringify({ ...key, token_uri }) })).toBe(email);
    expect(google.calls.map((call) => call.url.href)).toEqual([token_uri]);
  });

  test('is found by an absolute, home or relative path; only the last ties it to the folder', async () => {
    const { google, mint, write } = await setUp();
    const file = write('keys/clé.json', google.serviceAccount('deploy').key);
    expect((await mint({ credentials: file })).folderBound).toBeFalsy();
    expect((await mint({ credentials: '~/keys/clé.json' })).folderBound).toBeFalsy();
    expect((await mint({ credentials: 'keys/clé.json' })).folderBound).toBe(true);
    expect((await mint({}, { GOOGLE_APPLICATION_CREDENTIALS: 'keys/clé.json' })).folderBound).toBe(true);
  });

  test('takes scopes in place of the defaults', async () => {
    const { google, mintedAs } = await setUp();
    const { id, json } = google.serviceAccount('deploy');
    expect(await mintedAs({ credentials: json, scopes: [CLOUD_SCOPE] })).toBe(id);
  });

  test('signs its own token in another universe, which must match', async () => {
    const { google, mint } = await setUp();
    const { email, key } = google.serviceAccount('deploy');
    const credentials = JSON.stringify({ ...key, universe_domain: 'cloud.example' });
    const { token } = await mint({ credentials, universe_domain: 'cloud.example' });
    const claims = verifyJwt(token, () => google.directory.accounts.get(email).publicKey);
    expect(claims).toMatchObject({ iss: email, scope: DEFAULT_SCOPES.join(' ') });
    expect(await failure(mint({ credentials }))).toMatch(
      /for cloud.example, not googleapis.com; set universe_domain/,
    );
    expect(google.calls).toEqual([]);
  });
});

describe('application defaults', () => {
  test("a person's login is renewed, at its token_uri if it has one, until it is revoked", async () => {
    const { google, mint, mintedAs, write } = await setUp();
    const { email, file } = google.user('dev@example.com');
    write(GCLOUD_FILE, file);
    expect(await mintedAs()).toBe(email);
    write(GCLOUD_FILE, { ...file, token_uri: `${google.url}/token` });
    expect(await mintedAs()).toBe(email);
    expect(google.calls.map((call) => call.url.origin)).toEqual([
      'https://oauth2.googleapis.com',
      google.url,
    ]);
    google.directory.refreshTokens.clear();
    expect(await failure(mint())).toMatch(/invalid_grant.*gcloud auth application-default login/);
  });

  test('a workforce login', async () => {
    const { google, mintedAs, write } = await setUp();
    write(GCLOUD_FILE, google.workforceUser('dev'));
    expect(await mintedAs()).toBe(federatedName('dev'));
  });

  test('a login that impersonates, at the URL in its file', async () => {
    const { google, mintedAs, write } = await setUp();
    const user = google.user('dev@example.com');
    const middle = google.serviceAccount('middle', [user.email]);
    const { email } = google.serviceAccount('deploy', [middle.email]);
    write(GCLOUD_FILE, {
      type: 'impersonated_service_account',
      source_credentials: user.file,
      delegates: [middle.email],
      service_account_impersonation_url: google.url + new URL(impersonationUrl(email)).pathname,
    });
    expect(await mintedAs()).toBe(email);
    expect(google.calls.at(-1).url.origin).toBe(google.url);
  });

  test('the metadata server is asked for the scopes, and never through a proxy', async () => {
    const { google, mint, mintedAs } = await setUp();
    expect(await failure(mint())).toMatch(/metadata server.*404.*attach a service account/);
    const { email, id } = google.serviceAccount('node');
    google.machine.account = email;
    expect(await mintedAs({}, { HTTP_PROXY: google.env.HTTPS_PROXY })).toBe(email);
    expect(await mintedAs({ scopes: [CLOUD_SCOPE] })).toBe(id);
  });
});

describe('impersonation', () => {
  test('the argument beats the variable', async () => {
    const { google, mintedAs } = await setUp();
    const base = google.serviceAccount('base');
    const [one, other] = ['one', 'other'].map((name) => google.serviceAccount(name, [base.email]).email);
    const env = { GOOGLE_CREDENTIALS: base.json, GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: other };
    expect(await mintedAs({ impersonate_service_account: one }, env)).toBe(one);
    expect(await mintedAs({}, env)).toBe(other);
  });

  test('goes through the delegates in order, and names the missing role', async () => {
    const { google, mint, mintedAs } = await setUp();
    const base = google.serviceAccount('base');
    const first = google.serviceAccount('first', [base.email]).email;
    const second = google.serviceAccount('second', [first]).email;
    const { email, id } = google.serviceAccount('deploy', [second]);
    const through = (...delegates) => ({
      credentials: base.json,
      impersonate_service_account: email,
      impersonate_service_account_delegates: delegates,
    });
    expect(await mintedAs(through(first, `projects/-/serviceAccounts/${second}`))).toBe(email);
    expect(await mintedAs({ ...through(first, second), scopes: [CLOUD_SCOPE] })).toBe(id);
    const message = await failure(mint(through(second, first)));
    expect(message).toContain(`cannot impersonate ${email}: iamcredentials.googleapis.com answered 403`);
    expect(message).toContain('roles/iam.serviceAccountTokenCreator');
  });
});

describe('a fixed access token', () => {
  test('cannot be renewed, and the error says where it came from', async () => {
    const { google, client, request } = await setUp();
    const token = google.serviceAccount('deploy').token();
    const mint = (args, env = {}) => client.mint({ ...request(args, env), replacing: token });
    expect(await failure(mint({ access_token: token }))).toMatch(
      /^the google provider's access_token is a fixed token, which cannot be renewed; .*impersonate_service_account/,
    );
    expect(await failure(mint({}, { GOOGLE_OAUTH_ACCESS_TOKEN: token }))).toMatch(
      /^GOOGLE_OAUTH_ACCESS_TOKEN is a/,
    );
    expect(google.calls).toEqual([]);
  });

  test('serves as the base for impersonation, also from a file, until it ends', async () => {
    const { google, mint, write } = await setUp();
    const base = google.serviceAccount('base');
    const token = base.token();
    const args = {
      access_token: write('token', `${token}\n`),
      impersonate_service_account: google.serviceAccount('deploy', [base.email]).email,
    };
    google.directory.tokenLifetime = 60_000;
    const minted = await mint(args);
    expect(minted.loginEndsAt).toBeGreaterThan(minted.expiresAt + 3_000_000);
    google.expire(token);
    expect(await failure(mint(args))).toMatch(/access_token is a fixed token that Google no longer accepts/);
  });

  test('is passed on while it lives, to a caller that has another', async () => {
    const { google, request } = await setUp();
    const token = google.serviceAccount('deploy').token();
    const mint = () =>
      createGkeClient().mint({ ...request({ access_token: token }), replacing: 'ya29.older' });
    const minted = await mint();
    expect(minted).toMatchObject({ token, loginEndsAt: minted.expiresAt });
    google.expire(token);
    expect(await failure(mint())).toContain('a fixed token that Google no longer accepts');
  });
});

test("a token source's account comes on top of the provider's, at the provider's IAM endpoint", async () => {
  const { google, mintedAs } = await setUp();
  const base = google.serviceAccount('base');
  const provider = google.serviceAccount('provider', [base.email]);
  const target = google.serviceAccount('target', [provider.email]);
  const args = {
    credentials: base.json,
    impersonate_service_account: provider.email,
    iam_credentials_custom_endpoint: `${google.url}/v1/`,
    token_source: { target_service_account: target.email, scopes: ['userinfo-email'], delegates: null },
  };

  expect(await mintedAs(args)).toBe(target.email);
  expect(google.calls.at(-1).url.origin).toBe(google.url);
});

test('a fixed token is still handed on when tokeninfo is out of reach', async () => {
  const { google, mint } = await setUp();
  const token = google.serviceAccount('ci').token();
  google.failNext('tokeninfo', 'reset');
  expect(await mint({ access_token: token })).toMatchObject({ token });
});
