import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { afterEach, expect, test, vi } from 'vitest';
import { MINUTE } from '../../../src/base/duration.ts';
import { createAuthority } from '../../lab/certificates.ts';
import { competingLogins, world } from './setup.ts';

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test("credential sources rank as in the provider, whatever this process's environment says", async () => {
  const w = await world();
  const { keyArguments, webBlock, keyEnv, webEnv } = competingLogins(w);
  vi.stubEnv('AWS_PROFILE', 'absent');
  vi.stubEnv('AWS_USE_FIPS_ENDPOINT', 'true');
  const env = { ...keyEnv, ...webEnv, AWS_PROFILE: 'named' };
  expect(await w.who({ args: { ...keyArguments, ...webBlock, profile: 'named' }, env })).toBe('argument');
  expect(await w.who({ args: { ...webBlock, profile: 'named' }, env })).toBe('block');
  expect(await w.who({ args: { profile: 'named', access_key: '', token: null }, env })).toBe('named');
  expect(await w.who({ env })).toBe('variable');
  expect(await w.who({ env: { ...webEnv, AWS_PROFILE: 'named' } })).toBe('web');
  expect(await w.who({ env: { AWS_DEFAULT_PROFILE: 'named' } })).toBe('named');
  expect(await w.who({ env: w.logins.containerEnv })).toBe('default');
  expect(await w.who({ args: { profile: 'inner' } })).toBe('inner');
  expect(await w.who({ args: { profile: 'outer' }, env: keyEnv })).toBe('outer');
  expect(process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED).toBeUndefined();
});

test('a faulty configuration is an error, never another identity', async () => {
  const w = await world();
  competingLogins(w);
  for (const [args, message] of [
    [{ profile: 'absent' }, /"absent" is not in/],
    [{ profile: 'loop' }, /nothing to assume its role with/],
    [{ profile: 'mfa' }, /never prompts/],
    [{ access_key: 'half' }, /part of a key/],
    [{ region: 'x.example/' }, /not an AWS region/],
    [{ assume_role: [{}, { role_arn: 'arn' }] }, /assume_role.role_arn must be set/],
    [{ assume_role: [{ role_arn: 'arn', duration: 'long' }] }, /such as 1h/],
    [{ assume_role: [{ role_arn: 'arn:aws:iam::1:role/x' }] }, /AccessDenied.*trust policy/],
  ]) {
    await expect(w.mint({ args })).rejects.toThrow(message);
  }
  expect(await w.who({ args: { assume_role: [{ role_arn: '' }] } })).toBe('default');
});

test('container and instance roles come last', async () => {
  const { who, mint, logins } = await world();
  expect(await who({ env: { ...logins.containerEnv, ...logins.instanceEnv } })).toBe('container');
  expect(await who({ env: logins.instanceEnv })).toBe('instance');
  await expect(mint({})).rejects.toThrow(/found no AWS credentials/);
  await expect(mint({ env: logins.instanceEnv, args: { skip_metadata_api_check: 'true' } })).rejects.toThrow(
    /off/,
  );
});

test('a role chain is shared, renewed for a full life, and outlasts an outage', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const { aws, mint, signerOf } = await world();
  const user = aws.addUser('ci');
  const first = aws.addRole('first', { trusts: [user], externalId: 'x' });
  const second = aws.addRole('second', { trusts: [first] });
  const assume_role = [
    { role_arn: first.arn, external_id: 'x' },
    { role_arn: second.arn, session_name: 'deploy', duration: '1h', tags: { team: 'a' } },
  ];
  const given = { env: user.env, args: { assume_role } };
  const [{ token }] = await Promise.all([mint(given), mint(given)]);
  const session = signerOf(token);
  expect(session.arn).toMatch(/assumed-role\/second\/deploy$/);
  vi.advanceTimersByTime(40 * MINUTE);
  await mint(given);
  expect(aws.calls.map(({ params }) => params['Tags.member.1.Key'])).toEqual([undefined, 'team']);

  vi.advanceTimersByTime(10 * MINUTE);
  const fix = aws.fail('deny');
  const short = await mint(given);
  expect(short.expiresAt).toBe(session.expiresAt);
  fix();
  const full = await mint(given);
  expect(full.expiresAt - full.issuedAt).toBe(15 * MINUTE);
});

test('a dropped connection is retried, and one caller giving up spares the others', async () => {
  const { aws, mint, who } = await world();
  const user = aws.addUser('ci');
  const given = (name) => ({
    env: user.env,
    args: { assume_role: [{ role_arn: aws.addRole(name, { trusts: [user] }).arn }] },
  });
  aws.fail('down', { times: 1 });
  expect(await who(given('retried'))).toBe('retried');

  const controller = new AbortController();
  const shared = given('shared');
  aws.fail('error', { times: 1, when: () => !controller.abort() });
  const [quitter, patient] = await Promise.allSettled([
    mint({ ...shared, signal: controller.signal }),
    who(shared),
  ]);
  expect(quitter.reason.message).toMatch(/gave up/);
  expect(patient.value).toBe('shared');
});

test('a session that cannot be renewed bounds the token', async () => {
  const { aws, mint } = await world();
  const session = aws.startSession(aws.addRole('ci'), { lifetimeMs: 5 * MINUTE });
  const until = (time) => ({
    env: { ...session.env, AWS_CREDENTIAL_EXPIRATION: new Date(time).toISOString() },
  });
  const { expiresAt } = session;
  expect(await mint(until(expiresAt))).toMatchObject({
    expiresAt,
    loginEndsAt: expiresAt,
    folderBound: false,
  });
  expect(aws.calls).toEqual([]);
});

test.for(['variables', 'a credential program'])(
  'STS has the last word on an expiry from %s',
  async (origin) => {
    const { aws, mint, write, signerOf } = await world();
    const session = aws.startSession(aws.addRole('ci'));
    function expired(ago) {
      const Expiration = new Date(Date.now() - ago).toISOString();
      if (origin === 'variables') return { env: { ...session.env, AWS_CREDENTIAL_EXPIRATION: Expiration } };
      const {
        accessKeyId: AccessKeyId,
        secretAccessKey: SecretAccessKey,
        sessionToken: SessionToken,
      } = session;
      const reply = JSON.stringify({ Version: 1, AccessKeyId, SecretAccessKey, SessionToken, Expiration });
      const script = write('login.cjs', `console.log(${JSON.stringify(reply)})`);
      write('.aws/config', `[default]\ncredential_process = "${process.execPath}" "${script}"\n`);
      return { env: { PATH: process.env.PATH } };
    }

    const minted = await mint(expired(60 * MINUTE));
    expect(signerOf(minted.token)).toBe(session);
    expect(minted).toMatchObject({ expiresAt: minted.issuedAt + 15 * MINUTE, loginEndsAt: undefined });
    expect((await mint(expired(MINUTE))).expiresAt).toBeLessThanOrEqual(Date.now() + MINUTE);

    aws.endSession(session);
    await expect(mint(expired(60 * MINUTE))).rejects.toThrow(/session expired/);
  },
);

test('SSO beats a credential program, and saves the token that it refreshes', async () => {
  const { logins, write, who, mint } = await world();
  write(
    '.aws/config',
    `[default]\nsso_session = corp\nsso_account_id = 111122223333\nsso_role_name = sso\ncredential_process = exit 1
[sso-session corp]\nsso_region = eu-west-1\n`,
  );
  const cache = (fields) =>
    write(
      `.aws/sso/cache/${createHash('sha1').update('corp').digest('hex')}.json`,
      JSON.stringify({ accessToken: logins.secrets.sso, expiresAt: '2020-01-01T00:00:00Z', ...fields }),
    );
  cache({});
  await expect(mint({})).rejects.toThrow('has expired. Run: aws sso login --profile default');
  const file = cache({ refreshToken: logins.secrets.refresh, clientId: 'id', clientSecret: 'secret' });
  expect(await who({})).toBe('sso');
  expect(JSON.parse(readFileSync(file, 'utf8')).refreshToken).toBe(logins.secrets.refresh);
  expect((await mint({})).loginEndsAt).toBeUndefined();

  cache({ expiresAt: '2099-01-01T00:00:00Z' });
  const fixed = await mint({ env: { AWS_REGION: 'us-east-2' } });
  expect(fixed.loginEndsAt).toBe(Date.parse('2099-01-01T00:00:00Z'));
});

test("a credential program runs in Terraform's folder and environment, and is never quoted", async () => {
  const { aws, write, mint, signerOf } = await world();
  const user = aws.addUser('program');
  write('print.cjs', 'console.log(process.env.REPLY)');
  write('.aws/config', `[default]\ncredential_process = "${process.execPath}" print.cjs\n`);
  const REPLY = JSON.stringify({
    Version: 1,
    AccessKeyId: user.accessKeyId,
    SecretAccessKey: user.secretAccessKey,
  });
  const { token, folderBound } = await mint({ env: { REPLY } });
  expect([signerOf(token), folderBound]).toEqual([user, true]);
  const error = await mint({ env: { REPLY: REPLY.slice(0, -1) } }).catch((reason) => reason);
  expect(error.message).toMatch(/did not print credentials/);
  expect(error.message).not.toContain(user.secretAccessKey);
});

test.runIf(process.platform !== 'win32')('giving up ends a credential program that hangs', async () => {
  const { write, mint } = await world();
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  write('hang.cjs', `require('net').connect(${server.address().port}, '127.0.0.1');`);
  write('.aws/config', `[default]\ncredential_process = "${process.execPath}" hang.cjs && exit\n`);
  const controller = new AbortController();
  const minting = mint({ signal: controller.signal });
  const [lifeline] = await once(server, 'connection');
  const ended = once(lifeline.resume(), 'close');
  controller.abort();
  await expect(minting).rejects.toThrow(/gave up/);
  await ended;
  server.close();
});

test('TLS is verified against the CA bundle unless insecure is set', async () => {
  const authority = createAuthority();
  const { aws, write, mint, who } = await world({ tls: authority.server() });
  const user = aws.addUser('ci');
  const as = (name, args) => ({
    env: user.env,
    args: { ...args, assume_role: [{ role_arn: aws.addRole(name, { trusts: [user] }).arn }] },
  });
  write('ca.pem', authority.cert);
  await expect(mint(as('a', {}))).rejects.toThrow(/custom_ca_bundle/);
  expect(await who(as('b', { custom_ca_bundle: '~/ca.pem' }))).toBe('b');
  expect(await who(as('c', { insecure: 'true' }))).toBe('c');
});
