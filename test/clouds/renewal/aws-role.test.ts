import { readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/base/duration.ts';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { keysOf, world } from '../eks/setup.ts';
import { job } from './setup.ts';

async function setUp(roleOptions = {}) {
  const [account, current] = [await world(), await job()];
  const { pipeline } = current;
  const role = account.aws.addRole('deploy', { federation: pipeline, path: '/ci/', ...roleOptions });
  const logIn = (env, options = {}, more = {}) =>
    current.renew(
      { ...account.env, ...pipeline.github, ...env },
      { role: { arn: role.arn, ...options }, ...more },
    );
  const sessionOf = async (env) =>
    account
      .signerOf((await account.mint({ env })).token)
      .arn.split('/')
      .slice(-2)
      .join('/');
  return { ...account, ...current, role, logIn, sessionOf };
}

test('the keys give way to a private file, which still logs in under their session name hours later', async () => {
  const { aws, role, logIn, sessionOf, renewed, lines } = await setUp();
  const keys = aws.startSession(role, { name: 'nightly' });
  const env = await logIn({
    ...keys.env,
    AWS_SECURITY_TOKEN: 'old',
    AWS_CREDENTIAL_EXPIRATION: '2000-01-01',
  });

  expect(Object.keys(env).filter((name) => /KEY|_TOKEN$|EXPIRATION/.test(name) && env[name])).toEqual([
    'ACTIONS_ID_TOKEN_REQUEST_TOKEN',
  ]);
  if (process.platform !== 'win32')
    expect(statSync(env.AWS_WEB_IDENTITY_TOKEN_FILE).mode & 0o777).toBe(0o600);
  await renewed(env.AWS_WEB_IDENTITY_TOKEN_FILE, 3 * HOUR);
  expect([await sessionOf(env), lines]).toEqual(['deploy/nightly', []]);
});

test("the session name is the option's, else that of the login in use, else the action's default", async () => {
  const { aws, role, logIn } = await setUp();
  const nameFor = async (...given) => (await logIn(...given)).AWS_ROLE_SESSION_NAME;
  const ended = aws.startSession(aws.addRole('other'), { lifetimeMs: 0 });
  expect(await nameFor({})).toBe('GitHubActions');
  expect(await nameFor(ended.env)).toBe('GitHubActions');
  expect(await nameFor(aws.startSession(role).env, { sessionName: 'chosen' })).toBe('chosen');
  expect(await nameFor({ AWS_ROLE_ARN: role.arn, AWS_ROLE_SESSION_NAME: 'set' })).toBe('set');
  expect(await nameFor({ AWS_ROLE_ARN: ended.principal, AWS_ROLE_SESSION_NAME: 'set' })).toBe(
    'GitHubActions',
  );
});

test("live keys of another role, account or user stop the run before the job's endpoint is asked", async () => {
  const { aws, logIn, pipeline } = await setUp();
  const others = [
    aws.startSession(aws.addRole('admin')),
    aws.startSession(aws.addRole('deploy', { account: '444455556666' })),
    aws.addUser('deploy'),
  ];
  for (const { env, principal } of others)
    await expect(logIn(env)).rejects.toThrow(`belong to ${principal}, and not to`);
  expect(pipeline.requests).toEqual([]);
});

test('keys that something else than the user may have set are never replaced', async () => {
  const { aws, role, logIn, pipeline } = await setUp();
  const { env } = aws.startSession(role);
  const kept = await logIn(env, {}, { isStartedByUser: false });
  expect(kept).toMatchObject({ ...env, TFAUTH_LOGIN_ROLE: role.arn });
  expect([kept.AWS_WEB_IDENTITY_TOKEN_FILE, pipeline.requests]).toEqual([undefined, []]);
  expect(await logIn({}, {}, { isStartedByUser: false })).toMatchObject({ AWS_ROLE_ARN: role.arn });
});

test('what keeps the job from logging in is named, with what to change', async () => {
  const { aws, logIn, pipeline, cwd } = await setUp({ audience: 'mine' });
  const noEndpoint = { ACTIONS_ID_TOKEN_REQUEST_URL: undefined };
  await expect(logIn({ ...noEndpoint, GITHUB_ACTIONS: 'true' })).rejects.toThrow('Give it "id-token: write"');
  await expect(logIn(noEndpoint)).rejects.toThrow('work only in a GitHub Actions job');
  await expect(logIn({ ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'stale' })).rejects.toThrow(
    /HTTP 401.*id-token: write/,
  );
  await expect(logIn({ ACTIONS_ID_TOKEN_REQUEST_URL: 'nowhere' })).rejects.toThrow(
    'must be an http or https URL',
  );
  await expect(logIn({})).rejects.toThrow(/Incorrect token audience.*its audience sts.amazonaws.com/);
  await expect(logIn({}, { arn: aws.addRole('closed').arn })).rejects.toThrow(
    new RegExp(`AccessDenied.*trust policy.*its subject ${pipeline.subject}`),
  );
  const scratch = new TempFolder(`${cwd}/absent`);
  await expect(logIn({}, { audience: 'mine' }, { scratch })).rejects.toThrow('set TMPDIR');
  expect(await logIn({}, { audience: 'mine' })).toHaveProperty('AWS_WEB_IDENTITY_TOKEN_FILE');
});

test('a redirect is not followed, so the request token goes nowhere else', async () => {
  const { logIn, pipeline, aws } = await setUp();
  pipeline.faults.push({ status: 302, headers: { location: aws.url }, body: '' });
  await expect(logIn({})).rejects.toThrow('HTTP 302');
  expect(aws.calls).toEqual([]);
});

test('a fault at the start is waited out, unless the endpoint asks for longer than a start may take', async () => {
  const { logIn, pipeline, lines } = await setUp();
  pipeline.faults.push({ status: 403, headers: { 'retry-after': '0.1' }, body: {} });
  const env = await logIn({});
  expect(readFileSync(env.AWS_WEB_IDENTITY_TOKEN_FILE, 'utf8')).toBe(pipeline.issued[0].assertion);
  expect(lines).toEqual([expect.stringContaining('waiting to log in')]);

  pipeline.faults.push({ status: 429, headers: { 'retry-after': String((5 * MINUTE) / 1000) }, body: {} });
  await expect(logIn({})).rejects.toThrow('HTTP 429');
});

test('profiles that behave differently without keys in the environment are named', async () => {
  const { aws, logIn, write, lines } = await setUp();
  write(
    '.aws/config',
    `[default]\n${keysOf(aws.addUser('runner'))}[profile next]\ncredential_source = Environment\n`,
  );
  await logIn({});
  expect(lines).toEqual([
    expect.stringContaining('"default" has a login'),
    expect.stringContaining('profile next takes'),
  ]);
});
