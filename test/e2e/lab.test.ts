import { expect } from 'vitest';
import { startAzure } from '../lab/azure/index.ts';
import { createPool } from '../lab/cluster/pool.ts';
import { startGoogle } from '../lab/google/index.ts';
import { succeed, test } from '../lab/index.ts';
import { createLab } from '../lab/lab.ts';

test('the cluster refuses forged, expired and unknown tokens, and tells rights from identity', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const guest = eks.aws.addUser('guest');
  expect(await eks.statusFor(await eks.token())).toBe(200);
  expect(await eks.statusFor(await eks.token({ ...eks.user, secretAccessKey: 'forged' }))).toBe(401);
  expect(await eks.statusFor(await eks.deadToken())).toBe(401);
  expect(await eks.statusFor(await eks.token(guest))).toBe(401);
  expect(eks.reviews.flatMap(({ refused }) => refused ?? [])).toEqual([
    'SignatureDoesNotMatch',
    'expired',
    'unknown identity',
  ]);

  await eks.allow(guest, 'read');
  const token = await eks.token(guest);
  const path = '/api/v1/namespaces/default/configmaps';
  expect((await eks.admin.send('GET', path, { token })).status).toBe(200);
  expect((await eks.admin.send('POST', path, { token, body: {} })).status).toBe(403);
});

test("the cluster refuses the tokens of each cloud's session once that has ended", async ({ lab }) => {
  const [eks, google, azure] = await Promise.all([lab.eks(), startGoogle(), startAzure()]);
  for (const { close } of [google, azure]) lab.defer(close);
  eks.authenticators.push(google.authenticator, azure.authenticator);
  const role = eks.aws.addRole('deploy');
  await eks.allow(role);
  const [session, account, application] = [
    eks.aws.startSession(role),
    google.serviceAccount('ci'),
    azure.addApplication(),
  ];
  const tokens = [
    await eks.token(session),
    account.token(),
    azure.token(application).token,
    await eks.token(eks.aws.startSession(role)),
  ];
  expect(await Promise.all(tokens.map(eks.statusFor))).toEqual([200, 200, 200, 200]);

  google.endSession(account.email);
  azure.endSession(application);
  await eks.endSession(session);

  expect(await Promise.all(tokens.map(eks.statusFor))).toEqual([401, 401, 401, 200]);
});

test('a control plane that is lent again has nothing of the test before', async ({ lab }) => {
  await lab.install('cluster');
  const pool = createPool(lab.folder());
  const [earlier, later] = [createLab(pool), createLab(pool)];
  const first = await earlier.eks();
  lab.defer(first.stop);
  const namespaces = '/api/v1/namespaces';
  const body = { metadata: { name: 'left' } };
  expect((await first.admin.send('POST', namespaces, { body, token: await first.token() })).status).toBe(201);
  await earlier.close();

  const second = await later.cluster(() => ({ user: first.user.arn }));

  expect(second.host).toBe(first.host);
  expect([second.reviews, second.requests()]).toEqual([[], []]);
  expect(await second.admin.get(`${namespaces}/left`)).toBeUndefined();
  expect((await second.admin.send('GET', namespaces, { token: 'same-user' })).status).toBe(403);
});

test('plain Terraform fails when an apply outlasts its token', async ({ lab }) => {
  const eks = await lab.eks();
  const project = await lab.project({ fixture: 'demo', env: eks.env });

  const { exitCode, output } = await project.outlast(project.terraform('apply -auto-approve'), eks);

  expect(exitCode).toBe(1);
  expect(output).toMatch(/Unauthorized[\s\S]*kubernetes_config_map_v1\.after/);
  expect(eks.identities()).toEqual([eks.user.arn]);
  expect(eks.refusals()).toMatchObject([{ status: 401, verb: 'create', resource: 'configmaps' }]);
});

test('the audit log names the user behind every kind of credential', async ({ lab }) => {
  const cluster = await lab.cluster();
  const { cert, key } = cluster.authority.client('alice', ['system:masters']);
  const project = await lab.project({
    env: {
      ...cluster.env,
      TF_VAR_logins: JSON.stringify({
        static: { token: cluster.staticToken },
        robot: { token: await cluster.serviceAccountToken('robot') },
        alice: { cert, key },
        nobody: {},
      }),
    },
    files: {
      'main.tf': `
        variable "host" {}
        variable "cluster_ca" {}
        variable "logins" { type = map(map(string)) }
        ${['static', 'robot', 'alice', 'nobody'].map(readNamespacesAs).join('\n')}`,
    },
  });

  await project.terraform('plan');

  expect(cluster.identities()).toEqual([
    'alice',
    'static',
    'system:anonymous',
    'system:serviceaccount:default:robot',
  ]);
  expect(cluster.refusals()).toMatchObject([{ user: 'system:anonymous', status: 403 }]);
});

test('a Helm release waits until the lab provides its load balancer', async ({ lab }) => {
  const cluster = await lab.cluster();
  const project = await lab.project({
    fixture: { chart: 'charts/web' },
    files: {
      kubeconfig: cluster.kubeconfig(),
      'main.tf': `
        resource "helm_release" "web" {
          name   = "web"
          chart  = "./chart"
          values = ["loadBalancer: true"]
        }`,
    },
    env: { KUBE_CONFIG_PATH: 'kubeconfig' },
  });

  const apply = project.terraform('apply', { terminal: true });
  await apply.until('Enter a value');
  apply.write('yes\n');
  const polls = () =>
    cluster.requests().filter(({ verb, resource }) => verb === 'get' && resource === 'services');
  await apply.until(() => polls().filter(({ status }) => status === 200).length >= 2);
  await cluster.provideLoadBalancer('services', 'web');

  await succeed(apply);
  expect(await project.state()).toEqual(['helm_release.web']);
});

function readNamespacesAs(login) {
  return `
    provider "kubernetes" {
      alias                  = "${login}"
      host                   = var.host
      cluster_ca_certificate = var.cluster_ca
      token                  = lookup(var.logins.${login}, "token", null)
      client_certificate     = lookup(var.logins.${login}, "cert", null)
      client_key             = lookup(var.logins.${login}, "key", null)
    }
    data "kubernetes_all_namespaces" "${login}" { provider = kubernetes.${login} }`;
}
