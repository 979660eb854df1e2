import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { HOUR, MINUTE } from '../../src/base/duration.ts';
import { createAuthority } from '../lab/certificates.ts';
import { startGke } from '../lab/google/gke.ts';
import { repeats, succeed, test } from '../lab/index.ts';
import { CONFIG_MAPS, configMaps, linesOf } from './config-maps.ts';
import { ONE_PASS, tokenFor } from './stories/common.ts';

const APPLY = 'apply -auto-approve';

/** For NODE_OPTIONS. Where a token is given, only tfauth reads the clock, so its own date stands for the machine's. */
const SLOW_DATE = `
  const now = Date.now;
  Date.now = () => now() - ${20 * MINUTE};
  globalThis.Date = new Proxy(Date, {
    construct: (Real, given, kind) => Reflect.construct(Real, given.length > 0 ? given : [Date.now()], kind),
  });`;

const KUBECONFIG_USERS = `
  provider "kubernetes" {}

  resource "terraform_data" "script" {
    provisioner "local-exec" {
      command     = "kubectl create configmap before"
      environment = jsondecode(file("keys.json"))
    }
  }

  resource "kubernetes_config_map_v1" "after" {
    metadata { name = "after" }
    depends_on = [terraform_data.script]
  }`;

/** The users that made ConfigMaps, by the ConfigMap's name. */
function makers(cluster) {
  const made = cluster
    .requests()
    .filter(({ verb, resource }) => verb === 'create' && resource === 'configmaps');
  return Object.fromEntries(made.map(({ name, user }) => [name, user]));
}

/** Runs cases in turn on one cluster. In each, plain Terraform and then tfauth must do all the work as one user. */
function comparer(cluster, expect) {
  return async (
    title,
    project,
    { user, command = APPLY, options = '', env = {}, plainEnv = {}, says = [] },
  ) => {
    for (const program of ['terraform', `tfauth --retries 0 ${options}`]) {
      const isPlain = program === 'terraform';
      cluster.forgetRequests();
      const result = await project.run(`${program} ${command}`, {
        env: { ...env, ...(isPlain && plainEnv) },
      });
      // tfauth may try a token of its own, but no provider may be refused.
      const refusals = cluster.refusals().filter(({ agent }) => agent !== 'tfauth');
      expect
        .soft([result.exitCode, makers(cluster), refusals, linesOf(result)], `${title}: ${program}`)
        .toEqual([
          0,
          { before: user, after: user },
          [],
          isPlain ? [] : says.map((line) => expect.stringMatching(line)),
        ]);
      for (const name of await configMaps(cluster)) await cluster.admin.delete(`${CONFIG_MAPS}/${name}`);
      rmSync(project.path('terraform.tfstate'), { force: true });
    }
  };
}

/** A cluster whose STS is behind a private CA, and a role's session beside an expiry that is not its own. */
async function behindPrivateCa(lab) {
  const authority = createAuthority('private');
  const eks = await lab.eks({ aws: await lab.aws({ tls: authority.server() }) });
  const SSL_CERT_FILE = join(lab.folder(), 'ca.pem');
  writeFileSync(SSL_CERT_FILE, authority.cert);
  const role = eks.aws.addRole('pipeline');
  await eks.allow(role);
  const session = eks.aws.startSession(role);
  const AWS_CREDENTIAL_EXPIRATION = new Date(Date.now() - HOUR).toISOString();
  return {
    eks,
    session,
    env: { ...eks.env, SSL_CERT_FILE },
    stale: { ...session.env, AWS_CREDENTIAL_EXPIRATION },
  };
}

test('on EKS, tfauth does the work of plain Terraform as the same user', async ({ lab, expect }) => {
  const { eks, session, env, stale } = await behindPrivateCa(lab);
  const { aws } = eks;
  const compare = comparer(eks, expect);
  const project = await lab.project({
    fixture: 'token-variable',
    env: { ...env, TF_VAR_token: await tokenFor(eks) },
  });
  project.gate().open();

  await compare('STS behind a private CA', project, { user: eks.user.arn, options: '--strict' });

  await compare('live keys beside an old expiry', project, {
    user: session.principal,
    options: '--strict',
    env: { ...stale, TF_VAR_token: await tokenFor(eks, session) },
  });

  project.write(`${project.home}/slow.cjs`, SLOW_DATE);
  await compare('a slow clock', project, {
    user: eks.user.arn,
    env: {
      NODE_OPTIONS: `--require ${project.home}/slow.cjs`,
      TF_VAR_token: await tokenFor(eks),
    },
    says: [/this machine's clock is 20m behind the cluster's/],
  });

  const role = aws.addRole('deploy');
  const [alice, ci] = ['alice', 'ci'].map((name) => aws.startSession(role, { name }));
  eks.record.namesSessions = true;
  await Promise.all([eks.allow(role, 'none'), eks.grant(alice.arn)]);
  await compare("rights that are bound to another session's name", project, {
    user: alice.arn,
    env: { ...ci.env, TF_VAR_token: await tokenFor(eks, alice) },
    says: [/deploy\/alice, but the environment logs in as \S+deploy\/ci, who has fewer rights/],
  });

  const files = {
    'main.tf': KUBECONFIG_USERS,
    'keys.json': JSON.stringify(alice.env),
    '.tfauth.yaml': 'clusters: [{ cloud: eks, name: prod, kubeconfig: true }]',
    config: eks.kubeconfig({ token: await tokenFor(eks) }),
  };
  await compare(
    'a provisioner with other keys asks first',
    await lab.project({ files, env, programs: ['tools'] }),
    {
      user: eks.user.arn,
      plainEnv: { KUBECONFIG: 'config', KUBE_CONFIG_PATH: 'config' },
    },
  );
});

for (const provider of repeats('aws')) {
  test(`on EKS, the same holds for the ${provider} provider's tokens`, async ({ lab, expect }) => {
    const { eks, session, env, stale } = await behindPrivateCa(lab);
    const compare = comparer(eks, expect);
    const project = await lab.project({ fixture: 'demo', env });
    project.gate().open();

    await compare('a private CA and an old expiry', project, {
      user: session.principal,
      options: '--strict',
      env: stale,
    });

    const guest = eks.aws.addUser('guest');
    await eks.allow(guest, 'none');
    await succeed(project.terraform('plan -out=tfplan'));
    await compare('a plan that is applied with no rights', project, {
      user: eks.user.arn,
      command: 'apply tfplan',
      env: guest.env,
      says: [/logs in as \S+guest, who has fewer rights/],
    });
  });
}

test('on GKE, tfauth does the work of plain Terraform as the same user, and outlasts its tokens', async ({
  lab,
  expect,
}) => {
  const gke = await startGke(lab);
  const { google, account } = gke;
  const compare = comparer(gke, expect);
  const planned = await lab.project({ fixture: 'gke', programs: ['google'], env: gke.env });
  planned.gate().open();
  await succeed(planned.terraform('plan -out=tfplan'));
  await compare('a plan that is applied with no rights', planned, {
    user: account.email,
    command: 'apply tfplan',
    env: { GOOGLE_CREDENTIALS: google.serviceAccount('guest').json },
    says: [/logs in as guest@\S+, who has fewer rights/],
  });

  const delegate = google.serviceAccount('delegate', [account.email]);
  const delegated = google.serviceAccount('delegated', [delegate.email]);
  const [own, given] = ['own', 'given'].map((name) => google.serviceAccount(name, [account.email]));
  const users = { delegated: delegated.email, own: own.email, given: given.id };
  await Promise.all(Object.values(users).map((user) => gke.grant(user)));
  const TF_VAR_accounts = JSON.stringify({ ...users, given: given.email, delegate: delegate.email });
  const sourced = await lab.project({
    fixture: 'gke-token-source',
    programs: ['google'],
    env: { ...gke.env, TF_VAR_accounts },
  });
  await succeed(sourced.terraform('plan -out=tfplan'));
  for (const grant of google.directory.grants.values())
    if (grant.account.name !== account.email) google.expire(grant.token);
  sourced.gate().open();
  const control = await sourced.terraform('apply -state=control.tfstate tfplan');
  expect(control.output.match(/Error: Unauthorized/g)).toHaveLength(3);

  gke.forgetRequests();
  const traced = await sourced.tfauth('--retries 0 apply tfplan');
  expect
    .soft([traced.exitCode, makers(gke), gke.refusals(), linesOf(traced)], 'tokens of other accounts')
    .toEqual([0, users, [], []]);

  google.failNext('tokeninfo', ...Array(1000).fill('hang'));
  const blind = await lab.project({
    fixture: 'token-variable',
    env: { ...gke.env, TF_VAR_token: account.token() },
  });
  gke.forgetRequests();
  const result = await blind.outlast(blind.tfauth(`${ONE_PASS} ${APPLY}`), gke);
  expect
    .soft([result.exitCode, makers(gke), gke.refusals(), linesOf(result)], 'tokeninfo out of reach')
    .toEqual([0, { before: account.email, after: account.email }, [], []]);
  expect((await blind.terraform('plan')).output).toContain('Unauthorized');
});
