import { expect } from 'vitest';
import { startGke } from '../lab/google/gke.ts';
import { AUDIENCE, federatedName } from '../lab/google/index.ts';
import { SHORT_LIFETIME, succeed, test } from '../lab/index.ts';
import { ONLY_RENEWED } from './closing-lines.ts';

const SHORT = `--token-lifetime ${SHORT_LIFETIME}`;
const SECRET = /ya29\.|PRIVATE KEY|eyJ/;

const direct = async (gke) => ({ user: gke.account.email, env: {} });

/** The cluster knows neither the key's own account nor the delegate. */
async function impersonated({ google, grant }) {
  const base = google.serviceAccount('ci');
  const delegate = google.serviceAccount('delegate', [base.email]);
  const { email } = google.serviceAccount('deployer', [delegate.email]);
  await grant(email);
  const env = {
    GOOGLE_CREDENTIALS: base.json,
    TF_VAR_deployer: email,
    TF_VAR_delegates: `["${delegate.email}"]`,
  };
  return { user: email, env };
}

const LOGINS = [
  ['with a key', direct],
  ['through impersonation', impersonated],
];

async function setUp(lab, logIn) {
  const gke = await startGke(lab);
  const { user, env } = await logIn(gke);
  const project = await lab.project({ fixture: 'gke', programs: ['google'], env: { ...gke.env, ...env } });
  return { gke, user, project };
}

test.for(LOGINS)('an apply and a destroy outlast a GKE token, %s', async ([, logIn], { lab }) => {
  const { gke, user, project } = await setUp(lab, logIn);

  for (const [command, summary] of [
    ['apply', '3 added'],
    ['destroy', '3 destroyed'],
  ]) {
    const result = await project.outlast(project.tfauth(`${SHORT} ${command} -auto-approve`), gke);
    expect(result.exitCode).toBe(0);
    expect(result.output).toContain(summary);
    expect(result.output).not.toMatch(SECRET);
    expect(result.stderr).toMatch(ONLY_RENEWED);
  }
  expect(gke.identities()).toEqual([user]);
  expect(gke.refusals()).toEqual([]);

  // The control: plain Terraform fails in both.
  for (const command of ['apply', 'destroy']) {
    gke.forgetRequests();
    const result = await project.outlast(project.terraform(`${command} -auto-approve`), gke);
    expect(result.exitCode).toBe(1);
    expect(result.output).toContain('Unauthorized');
    expect(gke.identities()).toEqual([user]);
  }
});

test('a fixed access token is used as it is, and named when it dies', async ({ lab }) => {
  const { gke, user, project } = await setUp(lab, async ({ account }) => ({
    user: account.email,
    env: { GOOGLE_OAUTH_ACCESS_TOKEN: account.token() },
  }));

  const run = project.tfauth(`${SHORT} apply -auto-approve`);
  await run.until(project.gate().isReached);
  gke.google.expire(project.env.GOOGLE_OAUTH_ACCESS_TOKEN);
  const result = await project.outlast(run, gke);

  expect(result.exitCode).toBe(1);
  expect(result.stdout).toContain('kubernetes_config_map_v1.before: Creation complete');
  expect(result.stderr.replace(/\s+/g, ' ')).toContain('GOOGLE_OAUTH_ACCESS_TOKEN is a fixed token');
  expect(result.stderr).toContain('not retrying: the cloud login has ended');
  expect(result.output).not.toMatch(SECRET);
  expect(gke.identities()).toEqual([user]);
  // The key in GOOGLE_CREDENTIALS loses to the token, so it must not stand in for it.
  expect(gke.google.calls.map((call) => call.service)).not.toContain('token');
});

test('a newer fixed token replaces the dead one in a saved plan', async ({ lab }) => {
  const { gke, user, project } = await setUp(lab, async ({ account }) => ({
    user: account.email,
    env: { GOOGLE_OAUTH_ACCESS_TOKEN: account.token() },
  }));
  project.gate().open();
  const state = (name) => `-state=${name}.tfstate`;
  await succeed(project.terraform(['plan', '-out=tfplan']));
  gke.google.expire(project.env.GOOGLE_OAUTH_ACCESS_TOKEN);
  project.env.GOOGLE_OAUTH_ACCESS_TOKEN = gke.account.token();

  const plain = await project.terraform(['apply', state('plain'), 'tfplan']);
  expect(plain.output).toContain('Error: Unauthorized');
  gke.forgetRequests();

  expect((await project.tfauth(['apply', state('guarded'), 'tfplan'])).exitCode).toBe(0);
  expect(gke.identities()).toEqual([user]);
  expect(gke.refusals()).toEqual([]);
});

test('each provider alias keeps its own login past expiry, where plain Terraform loses them all', async ({
  lab,
}) => {
  const { google, ...gke } = await startGke(lab);
  const machine = google.serviceAccount('machine');
  const person = google.user('dev@example.com');
  const base = google.serviceAccount('base');
  const beta = google.serviceAccount('beta');
  const users = {
    machine: machine.email,
    person: person.email,
    federated: federatedName('job'),
    external: google.serviceAccount('external', [federatedName('job')]).email,
    borrowed: google.serviceAccount('borrowed', [base.email]).email,
    beta: beta.id,
  };
  google.machine.account = machine.email;
  for (const user of Object.values(users)) await gke.grant(user);
  const identityToken = google.identityToken('job', 7_200_000);
  const project = await lab.project({
    fixture: 'gke-logins',
    programs: ['google'],
    files: {
      'person.json': JSON.stringify(person.file),
      'federated.json': JSON.stringify(google.externalAccount({ file: 'oidc-token' })),
      'oidc-token': identityToken,
      'key.json': beta.json,
    },
    env: {
      ...gke.env,
      GOOGLE_CREDENTIALS: undefined,
      TF_VAR_pool_audience: AUDIENCE,
      TF_VAR_identity_token: identityToken,
      TF_VAR_base_token: base.token(),
    },
  });

  const control = await project.outlast(project.terraform('apply -auto-approve -state=control.tfstate'), gke);
  expect(control.output.match(/Error: Unauthorized/g)).toHaveLength(6);
  expect(new Set(gke.reviews.map((review) => review.user))).toEqual(new Set(Object.values(users)));

  gke.forgetRequests();
  const result = await project.outlast(project.tfauth(`${SHORT} apply -auto-approve`), gke);
  expect(result.exitCode).toBe(0);
  expect(result.output).not.toMatch(SECRET);
  expect(result.stderr).toMatch(ONLY_RENEWED);
  expect(gke.refusals()).toEqual([]);
  const reads = gke.requests().filter(({ resource, name }) => resource === 'configmaps' && name);
  expect(Object.fromEntries(reads.map(({ name, user }) => [name, user]))).toEqual(users);
});

test('tfauth token gke prints a token that the cluster accepts', async ({ lab }) => {
  const gke = await startGke(lab);
  const { user, env } = await impersonated(gke);
  const project = await lab.project({ env: { ...gke.env, ...env } });
  const [delegate] = JSON.parse(env.TF_VAR_delegates);

  const { stdout, exitCode } = await project.tfauth(
    `token gke --impersonate-service-account ${user} --delegates ${delegate}`,
  );

  expect(exitCode).toBe(0);
  expect(await gke.statusFor(JSON.parse(stdout).status.token)).toBe(200);
  expect(gke.reviews.at(-1).user).toBe(user);
});
