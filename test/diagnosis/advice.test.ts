import { Readable } from 'node:stream';
import { Chalk } from 'chalk';
import { describe, expect, test } from 'vitest';
import { explainAsJson, explainAsText, loadLog } from '../../src/diagnosis/log/explain.ts';
import { FORMS } from './forms.ts';

const printed = (summary, address = null, detail = '') => FORMS.plain({ summary, address, detail });
const provisioner = (output, command = 'kubectl get ns') =>
  printed(
    'local-exec provisioner error',
    'null_resource.a',
    `Error running command '${command}': exit status 1. Output: ${output}`,
  );
const denial = (user, rest = '') =>
  printed(
    `secrets is forbidden: User "${user}" cannot create resource "secrets" in API group "" in the namespace "web"${rest}`,
    'kubernetes_secret.a',
  );
const UNAUTHORIZED = printed('Unauthorized', 'kubernetes_secret.a');
const ANONYMOUS = denial('system:anonymous');
const GRANT = /create-access-entry|associate-access-policy|add-iam-policy-binding|role assignment create/;

async function explain(...parts) {
  const log = await loadLog('-', Readable.from([Buffer.from(parts.join('\n'))]));
  const { failures } = JSON.parse(explainAsJson(log));
  const text = explainAsText(log, new Chalk({ level: 0 })).replace(/\s+/g, ' ');
  return { failures, text, causes: failures.map(({ cause }) => cause) };
}

test.each([
  [
    'a session of a role',
    denial('arn:aws:sts::444455556666:assumed-role/ci/run-42'),
    'kubernetes-forbidden',
    /associate-access-policy .*--role-name ci /,
    /kubectl create/,
  ],
  [
    'a Google account',
    denial(
      'ci@shop.iam.gserviceaccount.com',
      ': requires one of ["container.secrets.create"] permission(s).',
    ),
    'kubernetes-forbidden',
    /add-iam-policy-binding PROJECT --member=serviceAccount:ci@shop\S+ --role=roles\/container.developer/,
    /kubectl create/,
  ],
  [
    'Azure RBAC',
    denial(
      '0a1b',
      ': User does not have access to the resource in Azure. Update role assignment to allow access.',
    ),
    'kubernetes-forbidden',
    /az role assignment create --assignee 0a1b .*--scope CLUSTER_ID\/namespaces\/web/,
    /kubectl create/,
  ],
  [
    'a service account on EKS',
    `aws_eks_cluster.a: Refreshing state...\n${denial('system:serviceaccount:ci:runner')}`,
    'kubernetes-forbidden',
    /kubectl create rolebinding/,
    GRANT,
  ],
  [
    'no host',
    printed('Get "http://localhost/api/v1/namespaces/a": dial tcp 127.0.0.1:80: connect: connection refused'),
    'cluster-unconfigured',
    /read during apply.*must be replaced.*is gone.*config_path.*No provider block reaches/,
    /state rm/,
  ],
  [
    'a kubeconfig that is not there',
    printed(
      'Kubernetes cluster unreachable: stat /ci/kube.yaml: no such file or directory',
      'helm_release.a',
    ),
    'cluster-unconfigured',
    /kubeconfig that the provider names does not exist.*\/ci\/kube\.yaml/,
    /-target/,
  ],
  [
    'the same from kubernetes_manifest',
    printed(
      'Invalid attribute in provider configuration',
      null,
      `'config_path' refers to an invalid path: "/ci/k": stat /ci/k: no such file or directory`,
    ),
    'cluster-unconfigured',
    /no file at \/ci\/k /,
    /-target/,
  ],
  [
    'a CA in base64',
    printed(
      'Failed to configure client: unable to load root certificates: unable to parse bytes as PEM block',
    ),
    'cluster-unconfigured',
    /cluster_ca_certificate = base64decode/,
    /-target/,
  ],
  [
    'a client key in base64',
    printed(
      'Kubernetes cluster unreachable: tls: failed to find any PEM data in key input',
      'helm_release.a',
    ),
    'cluster-unconfigured',
    /client certificate or key is not PEM.*CA is not at fault/,
    /cluster_ca_certificate/,
  ],
  [
    'local accounts',
    printed(
      'retrieving Admin Credentials: 400: Getting static credential is not allowed because this cluster is set to disable local accounts.',
      'data.azurerm_kubernetes_cluster.a',
    ),
    'other-unauthorized',
    /local accounts are off.*Entra ID/,
    GRANT,
  ],
  [
    'an AKS Automatic cluster that is gone',
    printed('Managed Cluster (Name: "a") was not found', 'data.azurerm_kubernetes_automatic_cluster.a'),
    'cluster-unconfigured',
    /found no cluster/,
    /state rm/,
  ],
  [
    "a provisioner's old Google login",
    provisioner('error: The gcp auth plugin has been removed.'),
    'other',
    /needs gke-gcloud-auth-plugin.*never repeats/,
    GRANT,
  ],
  [
    "a provisioner's refused token",
    provisioner(
      'error: You must be logged in to the server (Unauthorized)',
      'kubectl --server https://c.example --token abc get ns',
    ),
    'other',
    /refused a program's token.*cluster https:\/\/c\.example.*never repeats/,
    /abc/,
  ],
  [
    'a 401 that kubectl passes on bare',
    provisioner('error: failed to create configmap: Unauthorized'),
    'other',
    /refused a program's token/,
    GRANT,
  ],
  [
    "another program's 401",
    provisioner('Error: login: Unauthorized', 'vault login'),
    'other',
    /does not recognise/,
    /refused/,
  ],
  [
    "an external program's missing right",
    printed(
      'External Program Execution Failed',
      'data.external.a',
      'Program: /bin/sh\nError Message: Error from server (Forbidden): pods is forbidden: User "pat" cannot list resource "pods" in API group "" in the namespace "web"',
    ),
    'other',
    /user pat denied list pods in web.*--user=pat/,
    GRANT,
  ],
  [
    'a command that only mentions a refusal',
    provisioner('no match', 'grep "You must be logged in to the server" ExpiredToken.log'),
    'other',
    /does not recognise/,
    /refused|login/,
  ],
  [
    'a 401 on GKE',
    `google_container_cluster.a: Refreshing state...\n${UNAUTHORIZED}`,
    'kubernetes-unauthorized',
    /GKE/,
    /EKS|aws/,
  ],
  [
    'a 401 on AKS',
    `azurerm_resource_group.a: Refreshing state...\n${UNAUTHORIZED}`,
    'kubernetes-unauthorized',
    /Entra/,
    /EKS|aws/,
  ],
  [
    'empty master_auth',
    `data.google_container_cluster.a: Reading...\n${ANONYMOUS}`,
    'kubernetes-anonymous',
    /master_auth.*google_client_config/,
    /EKS|aws|AKS/,
  ],
  [
    'a GKE cluster beside AWS resources',
    `aws_route53_record.a: Creating...\ngoogle_container_node_pool.a: Creating...\n${UNAUTHORIZED}`,
    'kubernetes-unauthorized',
    /GKE/,
    /EKS|aws/,
  ],
])('%s gets its own advice', async (_, log, cause, wanted, unwanted) => {
  const { causes, text } = await explain(log);
  expect(causes).toEqual([cause]);
  expect(text).toMatch(wanted);
  expect(text).not.toMatch(unwanted);
  expect(text).not.toContain('undefined');
});

describe('an ended login', () => {
  test.each([
    ['operation error EKS: DescribeCluster, api error ExpiredTokenException: expired', /--aws-role/],
    [
      'failed to refresh cached credentials, operation error STS: AssumeRoleWithWebIdentity, ExpiredTokenException: Token expired',
      /AWS_WEB_IDENTITY_TOKEN_FILE/,
    ],
    ['refresh cached SSO token failed, unable to refresh SSO token', /aws sso login/],
    ['AADSTS7000222: The provided client secret keys for app are expired', /new client secret/],
    ['AADSTS700024: Client assertion is not within its valid time range', /SERVICE_CONNECTION_ID/],
    ['AADSTS700082: The refresh token has expired due to inactivity', /az login/],
    [
      'oauth2: cannot fetch token: {"error":"invalid_grant","error_description":"Invalid JWT Signature."}',
      /new key/,
    ],
    [
      'oauth2/google: {"error":"invalid_grant","error_description":"ID Token issued at 1 is stale to sign-in."}',
      /credential_source/,
    ],
    ['oauth2: "invalid_grant" "reauth related error (invalid_rapt)"', /application-default login/],
  ])('gets the remedy for its kind: %s', async (summary, remedy) => {
    const { causes, text } = await explain(printed(summary));
    expect(causes).toEqual(['cloud-credentials-expired']);
    expect(text).toMatch(remedy);
    const logins = text.match(/aws sso login|az login|application-default login/g) ?? [];
    expect(logins.filter((command) => !remedy.test(command))).toEqual([]);
  });

  test.each([
    ['a later error', [UNAUTHORIZED, printed('ExpiredToken: expired', 'aws_s3_bucket.a')]],
    ["tfauth's own line", ['tfauth: cannot renew the token: AADSTS700024: too late.', UNAUTHORIZED]],
    ['a plugin', [printed('getting credentials: exec: kubelogin failed: AADSTS700024', 'helm_release.a')]],
    [
      'a provisioner',
      [UNAUTHORIZED, provisioner('An error occurred (ExpiredToken) when calling AssumeRole')],
    ],
  ])('comes first, with no grant, when %s shows it', async (_, errors) => {
    const { text, failures } = await explain(...errors);
    expect(text).toMatch(/^The cloud login has ended \(cloud-credentials-expired\)/);
    expect(failures[0].cause).toBe('cloud-credentials-expired');
    expect(text + JSON.stringify(failures)).not.toMatch(GRANT);
  });

  test("of another cloud than the cluster's does not explain a 401", async () => {
    const { causes } = await explain(
      'google_container_cluster.a: Creating...',
      UNAUTHORIZED,
      printed('ExpiredToken', 'aws_s3_bucket.a'),
    );
    expect(causes).toEqual(['kubernetes-unauthorized', 'cloud-credentials-expired']);
  });

  test('that shows only in errors about the state is named, after the lost state', async () => {
    const { text, causes, failures } = await explain(
      UNAUTHORIZED,
      printed('Failed to save state', null, 'Error saving state: api error ExpiredToken: expired'),
      printed('Error releasing the state lock', null, 'Error message: api error ExpiredToken: expired'),
    );
    expect(causes).toEqual(['cloud-credentials-expired', 'state-not-saved', 'state-locked']);
    expect(text.match(/(?<=\()[a-z]+(?:-[a-z]+)+(?=\))/g)).toEqual([
      'state-not-saved',
      'cloud-credentials-expired',
      'state-locked',
    ]);
    expect(failures[1].advice).toMatch(/state push.*login has ended/s);
    expect(text).not.toMatch(GRANT);
  });
});

describe('the lines before an error', () => {
  const still = (address, time) => `${address}: Still creating... [${time} elapsed]`;

  test.each([
    ['text', still('kubernetes_secret.a', '15m20s')],
    ['text with an ID', 'kubernetes_secret.a: Still modifying... [id=web/a, 15m20s elapsed]'],
    ['JSON', JSON.stringify({ '@level': 'info', '@message': still('kubernetes_secret.a', '15m20s') })],
  ])('show that it outlasted an EKS token, in %s', async (_, line) => {
    const { text } = await explain(line, UNAUTHORIZED);
    expect(text).toMatch(/outlasted its token.*for 15m20s, and an EKS token lives 15m/);
    expect(text).not.toMatch(/guess|access-entry/);
  });

  test("make a guess of another resource's time, and nothing of one within a token's life", async () => {
    expect((await explain(still('aws_db_instance.a', '1h2m0s'), UNAUTHORIZED)).text).toContain(
      'A guess: the token expired on the way',
    );
    for (const line of [still('kubernetes_secret.a', '14m50s'), still('google_container_cluster.a', '30m0s')])
      expect((await explain(line, UNAUTHORIZED)).text).not.toContain('outlasted');
  });

  const destroyed = (address, id) =>
    `${address}: Destroying... [id=${id}]\n${address}: Destruction complete after 1s`;
  const failedDelete = `kubernetes_secret.a: Destroying... [id=web/a]\n${printed('Unauthorized')}`;

  test('name the failed deletion, and the access that went before it', async () => {
    const entry = 'module.eks.aws_eks_access_entry.this["ci"]';
    const { text, failures } = await explain(
      destroyed(entry, 'prod:arn:aws:iam::444455556666:role/ci'),
      failedDelete,
    );
    expect(failures[0].address).toBe('kubernetes_secret.a');
    expect(text).toContain(`from ${entry},`);
    expect(text).toContain('depends_on = [module.eks]');
    expect(text).not.toMatch(GRANT);
  });

  test.each([
    ['ci', true],
    ['other', false],
  ])("blame a removed grant only if it was the caller's: %s", async (name, isBlamed) => {
    const id = `shop/roles/container.admin/serviceAccount:${name}@shop.iam.gserviceaccount.com`;
    const { text } = await explain(
      destroyed('google_project_iam_member.a', id),
      denial('ci@shop.iam.gserviceaccount.com'),
    );
    expect(text.includes('removed its own access')).toBe(isBlamed);
    expect(text).not.toContain('guess');
  });

  test('name no deletion when two are unfinished and one error is bare', async () => {
    const { failures } = await explain('kubernetes_secret.b: Destroying... [id=web/b]', failedDelete);
    expect(failures[0].address).toBeNull();
  });
});

test("docker compose's prefixes are taken off, and another service's lines left out", async () => {
  const lines = FORMS.coloured({
    summary: 'exec plugin: invalid apiVersion "client.authentication.k8s.io/v1alpha1"',
    address: 'helm_release.a',
    detail: '',
  }).split('\n');
  const log = lines.flatMap((line) => [`\x1b[36minfra-1   |\x1b[0m ${line}`, 'db-1      | ready']);
  const { failures } = await explain(...log);
  expect(failures).toMatchObject([
    { cause: 'exec-plugin', address: 'helm_release.a', advice: expect.stringContaining('v1beta1') },
  ]);
});
