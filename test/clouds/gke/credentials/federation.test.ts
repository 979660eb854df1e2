import { readFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { AUDIENCE, AWS_KEYS, AWS_TYPE, federatedName, impersonationUrl } from '../../../lab/google/index.ts';
import { serve } from '../../../lab/serve.ts';
import { failure, setUp } from '../setup.ts';

async function setUpPool() {
  const lab = await setUp();
  const from = (source, more = {}) => ({
    credentials: JSON.stringify(lab.google.externalAccount(source, more)),
  });
  return { ...lab, from };
}

async function serveForTest(handle) {
  const server = await serve(handle);
  onTestFinished(server.close);
  return server.url;
}

test('a subject token is read from its file again for each mint', async () => {
  const { google, mint, mintedAs, write, from } = await setUpPool();
  const args = from({ file: 'oidc' });
  const stale = google.identityToken('job', -1000);
  write('oidc', stale);
  const message = await failure(mint(args));
  expect(message).toMatch(/cannot log in to \/\/iam.*invalid_grant.*Get a new assertion/);
  expect(message).not.toContain(stale);
  write('oidc', `${google.identityToken('job')}\r\n`);
  expect(await mintedAs(args)).toBe(federatedName('job'));
});

test('an opaque subject token that the server quotes stays out of the error', async () => {
  const { mint, write, from } = await setUpPool();
  const message = await failure(mint(from({ file: write('oidc', 'opaque-secret') })));
  expect(message).toContain('Subject token [redacted] is stale');
});

test('as in GitHub Actions: a new subject token from a URL for each mint, then a service account', async () => {
  const { google, mint, mintedAs, from } = await setUpPool();
  const { email } = google.serviceAccount('deploy', [federatedName('job')]);
  const url = await serveForTest(({ headers }) =>
    headers.authorization === 'Bearer job-secret'
      ? { body: { value: google.identityToken('job') } }
      : { status: 401, body: '' },
  );
  const source = {
    url,
    headers: { Authorization: 'Bearer job-secret' },
    format: { type: 'json', subject_token_field_name: 'value' },
  };
  const more = {
    service_account_impersonation_url: impersonationUrl(email),
    service_account_impersonation: { token_lifetime_seconds: 600 },
  };
  expect(await mintedAs(from(source, more))).toBe(email);
  const grant = google.directory.grants.get((await mint(from(source, more))).token);
  expect(grant.expiresAt - grant.issuedAt).toBe(600_000);
  expect(new Set(google.calls.filter((call) => call.service === 'sts').map((call) => call.body)).size).toBe(
    2,
  );

  expect(await failure(mint(from({ ...source, headers: {} })))).toMatch(
    /cannot fetch the subject token.*401/,
  );
  const format = { type: 'json', subject_token_field_name: 'token' };
  expect(await failure(mint(from({ ...source, format })))).toContain('has no JSON field "token"');
});

test('external_credentials beats the environment, bypasses impersonation and says when it ends', async () => {
  const { google, mint, mintedAs } = await setUp();
  const { email } = google.serviceAccount('deploy', [federatedName('job')]);
  const other = google.serviceAccount('other', [email]);
  const identity_token = google.identityToken('job', 7_200_000);
  const args = {
    external_credentials: [{ audience: AUDIENCE, service_account_email: email, identity_token }],
    impersonate_service_account: other.email,
  };
  expect(await mintedAs(args, { GOOGLE_OAUTH_ACCESS_TOKEN: other.token() })).toBe(email);
  const { exp } = JSON.parse(Buffer.from(identity_token.split('.')[1], 'base64url').toString());
  expect((await mint(args)).loginEndsAt).toBe(exp * 1000);
  args.external_credentials[0].identity_token = google.identityToken('job', -1000);
  expect(await failure(mint(args))).toContain('identity_token of external_credentials cannot be renewed');
});

describe('from AWS', () => {
  const aws = { subject_token_type: AWS_TYPE };

  test("with keys in Terraform's environment", async () => {
    const { mint, mintedAs, from } = await setUpPool();
    const args = from({ environment_id: 'aws1' }, aws);
    const env = {
      AWS_REGION: 'eu-west-1',
      AWS_ACCESS_KEY_ID: AWS_KEYS.AccessKeyId,
      AWS_SECRET_ACCESS_KEY: AWS_KEYS.SecretAccessKey,
      AWS_SESSION_TOKEN: AWS_KEYS.Token,
    };
    expect(await mintedAs(args, env)).toBe(federatedName('aws'));
    expect(await failure(mint(args, { ...env, AWS_SECRET_ACCESS_KEY: 'wrong' }))).toContain('invalid_grant');
    expect(await failure(mint(args))).toContain('set AWS_REGION');
  });

  test('with an instance role', async () => {
    const { mintedAs, from } = await setUpPool();
    const pages = { '/zone': 'eu-west-1b', '/roles': 'ci', '/roles/ci': AWS_KEYS };
    const url = await serveForTest(({ method, url, headers }) => {
      if (method === 'PUT' && headers['x-aws-ec2-metadata-token-ttl-seconds']) return { body: 'session' };
      return headers['x-aws-ec2-metadata-token'] === 'session'
        ? { body: pages[url.pathname] }
        : { status: 401, body: '' };
    });
    const source = {
      environment_id: 'aws1',
      region_url: `${url}/zone`,
      url: `${url}/roles`,
      imdsv2_session_token_url: `${url}/token`,
    };
    expect(await mintedAs(from(source, aws))).toBe(federatedName('aws'));
  });
});

describe('from a program', () => {
  const allowed = { GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES: '1', PATH: path.dirname(process.execPath) };
  const reply = (id_token, more = {}) => JSON.stringify({ version: 1, success: true, id_token, ...more });

  test("runs in Terraform's folder and environment, and only when allowed", async () => {
    const { google, mint, write, from, folder } = await setUpPool();
    write(
      'subject.cjs',
      `require('fs').writeFileSync('seen', process.env.GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE); console.log(process.env.REPLY)`,
    );
    const args = from({ executable: { command: 'node subject.cjs' } });
    expect(await failure(mint(args))).toContain('set GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1');
    const minted = await mint(args, { ...allowed, REPLY: reply(google.identityToken('job')) });
    expect(await google.authenticator(minted.token)).toMatchObject({ user: federatedName('job') });
    expect(minted.folderBound).toBe(true);
    expect(readFileSync(path.join(folder, 'seen'), 'utf8')).toBe(AUDIENCE);
  });

  test('is not run while the answer that it saved is current', async () => {
    const { google, mint, mintedAs, write, from } = await setUpPool();
    const args = from({ executable: { command: './absent', output_file: 'saved.json' } });
    write('saved.json', reply(google.identityToken('job'), { expiration_time: Date.now() / 1000 + 300 }));
    expect(await mintedAs(args, allowed)).toBe(federatedName('job'));
    write('saved.json', reply(google.identityToken('job'), { expiration_time: 1 }));
    expect(await failure(mint(args, allowed))).toContain('./absent gave no current subject token');
  });

  test('is stopped when it hangs', async () => {
    const { mint, write, from } = await setUpPool();
    write('hang.cjs', 'setInterval(() => {}, 1000)');
    const args = from({ executable: { command: 'node hang.cjs', timeout_millis: 20 } });
    expect(await failure(mint(args, allowed))).toContain('took too long');
  });
});
