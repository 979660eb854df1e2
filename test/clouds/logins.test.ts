import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, MINUTE } from '../../src/base/duration.ts';
import { client as eks } from '../../src/clouds/eks/client.ts';
import { LoginEndedError } from '../../src/clouds/login.ts';
import { remedyFor } from '../../src/clouds/remedies.ts';
import { EXCHANGE_AUDIENCE } from '../lab/azure/tenant.ts';
import { AUDIENCE } from '../lab/google/index.ts';
import { startPipeline } from '../lab/pipeline.ts';
import { setUp as setUpAzure } from './aks/setup.ts';
import { competingLogins, world } from './eks/setup.ts';
import { setUp as setUpGoogle } from './gke/setup.ts';

/** The kind of login that has ended, and the message. */
async function ended(call) {
  const error = await call.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(LoginEndedError);
  return `${error.login.kind}: ${error.message}`;
}

async function job() {
  vi.useFakeTimers({ toFake: ['Date'] });
  const pipeline = await startPipeline();
  onTestFinished(async () => {
    vi.useRealTimers();
    await pipeline.close();
  });
  return { pipeline, pass: (time) => vi.setSystemTime(Date.now() + time) };
}

describe('AWS', () => {
  test('keys that have ended are named, also behind a role, with the remedy for where the run is', async () => {
    const { aws, request } = await world();
    const base = aws.addRole('base');
    const [session, user] = [aws.startSession(base), aws.addUser('ci')];
    const args = { assume_role: [{ role_arn: aws.addRole('next', { trusts: [base] }).arn }] };
    await eks.checkLogin(request({ env: session.env, cluster: {} }));

    aws.endSession(session);
    aws.identities.delete(user.accessKeyId);
    const onGithub = { ...session.env, GITHUB_ACTIONS: 'true' };
    expect(await ended(eks.checkLogin(request({ env: session.env })))).toMatch(
      /^aws-session-keys: .*ExpiredToken.*Get new ones/,
    );
    expect(await ended(eks.describe(request({ env: onGithub })))).toMatch(
      /^aws-session-keys: .*id-token: write.*--aws-role/,
    );
    expect(await ended(eks.mint(request({ env: session.env, args })))).toMatch(/^aws-session-keys/);
    expect(await ended(eks.checkLogin(request({ env: user.env })))).toMatch(/^aws-permanent-keys/);
  });

  test('neither a revoked session of a live login nor a busy STS is an ended login', async () => {
    const { aws, request, mint, signerOf } = await world();
    const user = aws.addUser('ci');
    const given = {
      env: user.env,
      args: { assume_role: [{ role_arn: aws.addRole('next', { trusts: [user] }).arn }] },
    };
    aws.endSession(signerOf((await mint(given)).token));
    await eks.checkLogin(request(given));
    aws.fail('throttle');
    await expect(eks.checkLogin(request(given))).rejects.not.toBeInstanceOf(LoginEndedError);
  });

  test('a web identity that was exchanged early serves its hour, in any region, and then has ended', async () => {
    const [{ aws, request, mint, write }, { pipeline, pass }] = [await world(), await job()];
    const { arn } = aws.addRole('web', { federation: pipeline });
    const login = (name) => ({
      AWS_ROLE_ARN: arn,
      AWS_WEB_IDENTITY_TOKEN_FILE: write(name, pipeline.assertion('sts.amazonaws.com')),
    });
    const [early, late, end] = [login('early'), login('late'), Date.now() + HOUR];
    await eks.logInEarly(request({ env: early }));

    pass(10 * MINUTE);
    expect(await ended(mint({ env: late }))).toMatch(
      /^aws-web-identity: .*ExpiredTokenException.*Get a new assertion/,
    );
    expect(await mint({ env: early, args: { region: 'us-east-2' } })).toMatchObject({
      loginEndsAt: undefined,
    });
    pass(49.5 * MINUTE);
    expect(await mint({ env: early })).toMatchObject({
      loginEndsAt: end,
      loginRemedy: expect.stringContaining('assertion'),
    });
    pass(MINUTE);
    expect(await ended(mint({ env: early }))).toMatch(/^aws-web-identity/);
  });

  test('no other login is made early', async () => {
    const [{ aws, request, write }, { pipeline }] = [await world(), await job()];
    const lasting = write('token', pipeline.assertion('sts.amazonaws.com', 24 * HOUR));
    await eks.logInEarly(
      request({ env: { AWS_ROLE_ARN: aws.addRole('web').arn, AWS_WEB_IDENTITY_TOKEN_FILE: lasting } }),
    );
    await eks.logInEarly(
      request({ env: aws.addUser('ci').env, args: { assume_role: [{ role_arn: 'any' }] } }),
    );
    expect(aws.calls).toEqual([]);
  });

  test('a profile made by aws login is refreshed, saved for the provider, and named when it ends', async () => {
    const [{ logins, write, who, mint, home }, { pass }] = [await world(), await job()];
    const { signIn } = logins;
    const given = { args: { profile: 'me' } };
    write('.aws/config', `[profile me]\n${signIn.profile}`);
    expect(await ended(mint(given))).toMatch(/^aws-login: .*is missing. Run: aws login --profile me$/);

    write(signIn.path, signIn.cache(15 * MINUTE));
    const first = signIn.state.refreshToken;
    expect([await who(given), signIn.state.refreshToken]).toEqual(['console', first]);
    pass(HOUR);
    expect([await who(given), await who({ args: { ...given.args, as_aws_cli: true } })]).toEqual([
      'console',
      'console',
    ]);
    const saved = JSON.parse(readFileSync(join(home, signIn.path), 'utf8'));
    expect(saved).toMatchObject({ refreshToken: signIn.state.refreshToken, idToken: 'id-token' });
    expect(saved.refreshToken).not.toBe(first);

    signIn.state.hasEnded = true;
    pass(HOUR);
    expect(await ended(mint(given))).toMatch(/^aws-login: .*TOKEN_EXPIRED.*aws login --profile me$/);
  });

  test.for([
    ['3.76.1', 'variable', 'default'],
    ['4.0.0', 'named', 'web'],
  ])(
    'aws provider %s takes %s of keys and a profile, and %s of a web identity and a profile',
    async ([version, ...expected]) => {
      const account = await world();
      const { keyEnv, webEnv } = competingLogins(account);
      account.write(
        '.terraform.lock.hcl',
        `provider "registry.terraform.io/hashicorp/aws" {\n  version = "${version}"\n}\n`,
      );
      const both = { env: keyEnv, args: { profile: 'named' } };
      expect([await account.who(both), await account.who({ env: webEnv })]).toEqual(expected);
      expect(await account.mint(both)).toMatchObject({ folderBound: true });
      expect(await account.who({ ...both, args: { ...both.args, is_pinned: true } })).toBe('named');
    },
  );

  test("a data source's region moves the token, and not AssumeRole", async () => {
    const { aws, mint } = await world();
    const user = aws.addUser('ci');
    const args = { assume_role: [{ role_arn: aws.addRole('next', { trusts: [user] }).arn }] };
    const { token } = await mint({ env: user.env, args, cluster: { name: 'prod', location: 'us-west-2' } });
    expect([aws.calls[0].region, aws.verifyToken(token, 'prod').region]).toEqual([aws.region, 'us-west-2']);
  });
});

describe('Azure', async () => {
  const { azure, client, request, mint, loginOf } = await setUpAzure();
  async function withAssertion() {
    const current = await job();
    const app = Object.assign(azure.addApplication(), { pipeline: current.pipeline });
    const given = () => ({
      ARM_CLIENT_ID: app.clientId,
      ARM_USE_OIDC: 'true',
      ARM_OIDC_TOKEN: app.pipeline.assertion(EXCHANGE_AUDIENCE),
    });
    return { ...current, app, given };
  }

  test.for([
    ['secret', /^azure-secret: .*AADSTS7000222.*Create a new client secret/],
    ['cli', /^azure-cli: .*AADSTS700082.*az login$/],
  ])('an ended %s login gets its own remedy', async ([kind, message]) => {
    const app = azure.addApplication();
    await client.checkLogin(request(azure.login[kind](app)));
    azure.endSession(app);
    expect(await ended(client.checkLogin(request(azure.login[kind](app))))).toMatch(message);
  });

  test.for(['github', 'devOps'])(
    'ARM_OIDC_TOKEN is renewed on %s, only as the same subject',
    async (kind) => {
      const { pipeline, pass, app, given } = await withAssertion();
      const env = { ...given(), ...pipeline[kind] };
      const other = { ...env, ARM_OIDC_TOKEN: azure.assertion(app) };
      expect([(await mint(env)).loginEndsAt, pipeline.requests]).toEqual([undefined, []]);
      pass(2 * HOUR);
      expect(await loginOf(env)).toEqual(['assertion', app.clientId]);
      expect(await ended(mint(other))).toMatch(
        /^azure-assertion: .*another issuer, subject or audience.*unset ARM_OIDC_TOKEN/,
      );
      pipeline.faults.push('reset', 'reset');
      expect(await mint(env)).toMatchObject({ token: azure.issued.at(-1).token, loginEndsAt: undefined });
      pass(2 * HOUR);
      await expect(mint(env)).rejects.not.toBeInstanceOf(LoginEndedError);
    },
  );

  test('an assertion that was exchanged early serves its hour', async () => {
    const { pass, given } = await withAssertion();
    const [early, late, startedAt] = [given(), given(), Date.now()];
    await client.logInEarly(request(early));
    pass(10 * MINUTE);
    const minted = await mint(early);
    expect(minted).toMatchObject({
      token: azure.issued[0].token,
      issuedAt: startedAt,
      loginEndsAt: minted.expiresAt,
    });
    expect(await ended(mint(late))).toMatch(/^azure-assertion: .*AADSTS700024/);
    pass(HOUR);
    expect(await ended(mint(early))).toMatch(/^azure-assertion/);
  });

  test.skipIf(process.platform === 'win32').for(['github', 'devOps'])(
    'the advice for %s works as it is pasted',
    async (kind) => {
      const { pipeline, given } = await withAssertion();
      const env = { ...given(), ...pipeline[kind] };
      for (const circumstances of [{ env }, {}]) {
        const { commands } = remedyFor('azure-assertion', circumstances).find(
          ({ text }) => /GitHub/.test(text) === (kind === 'github'),
        );
        const lines = execFileSync('/bin/sh', ['-c', `${commands.join('\n')}\n/usr/bin/env`], {
          env,
        }).toString();
        const asked = pipeline.requests.length;
        await mint(Object.fromEntries(lines.split('\n').map((line) => line.split(/=(.*)/, 2))));
        expect(pipeline.requests).toHaveLength(asked + 1);
      }
    },
  );

  test('the advice for a workload identity carries its IDs over', () => {
    const env = { GITHUB_ACTIONS: 'true', AZURE_CLIENT_ID: 'app', AZURE_TENANT_ID: 'a', ARM_TENANT_ID: 'a' };
    expect(remedyFor('azure-assertion', { env })[0].commands[1]).toBe(
      'export ARM_USE_OIDC=true ARM_CLIENT_ID="$AZURE_CLIENT_ID"',
    );
  });

  test('after az login --identity, az is given no tenant', async () => {
    const machine = Object.assign(azure.addApplication(), { isMachine: true });
    expect(await loginOf({ ...azure.login.cli(machine), ARM_SUBSCRIPTION_ID: '' })).toEqual([
      'cli',
      machine.clientId,
    ]);
  });
});

describe('Google', () => {
  test('each ended login gets its own remedy', async () => {
    const { google, client, request } = await setUpGoogle();
    const [account, user] = [google.serviceAccount('deploy'), google.user('me@example.com')];
    const logins = [
      [{ credentials: account.json }, /^google-key: .*create a new key/],
      [{ credentials: JSON.stringify(user.file) }, /^google-user: .*gcloud auth application-default login$/],
      [{ access_token: account.token() }, /^google-token: .*cannot be renewed/],
    ];
    for (const [args] of logins) await client.checkLogin(request(args));
    for (const { email } of [account, user]) google.endSession(email);
    for (const [args, message] of logins)
      expect(await ended(client.checkLogin(request(args)))).toMatch(message);
  });

  test('an assertion that was exchanged early serves its hour, and one that is not trusted has not ended', async () => {
    const [{ google, client, request, mint, write }, { pipeline, pass }] = [await setUpGoogle(), await job()];
    google.pipelines.push(pipeline);
    const login = (name, audience = AUDIENCE) => ({
      credentials: JSON.stringify(
        google.externalAccount({ file: write(name, pipeline.assertion(audience)) }),
      ),
    });
    const [early, late] = [login('early'), login('late')];
    await client.logInEarly(request(early));
    await expect(mint(login('other', 'another'))).rejects.not.toBeInstanceOf(LoginEndedError);
    pass(10 * MINUTE);
    const minted = await mint(early);
    expect(minted.loginEndsAt).toBe(minted.expiresAt);
    expect(await ended(mint(late))).toMatch(/^google-federation/);
  });
});
