import { expect } from 'vitest';
import { succeed, test } from '../lab/index.ts';
import { diagnose, printedCommands, runPrinted } from './diagnosis.ts';

const APPLY = 'apply -auto-approve';
const RELEASES = { '.': 'diagnosis/releases', chart: 'charts/web' };
const RELEASE = 'module.site["shop"].helm_release.web';

test('an unknown identity, a missing right and an expired token are told apart', async ({ lab }) => {
  const eks = await lab.eks();
  const role = eks.aws.addRole('AWSReservedSSO_Dev_0123', { path: '/aws-reserved/sso.amazonaws.com/' });
  const session = eks.aws.startSession(role);
  const principal = role.arn.replace(/:role\/.*\//, ':role/');
  const env = { ...eks.env, ...session.env, TF_VAR_token: await eks.token(session) };
  const project = await lab.project({ fixture: 'diagnosis/token', env });

  const unknown = await diagnose(project, APPLY);
  expect(unknown.causes).toEqual(['kubernetes-unauthorized', 'kubernetes-unauthorized']);
  expect(unknown.said.match(/does not know this identity/g)).toHaveLength(1);
  expect(unknown.facts).toMatchObject({
    provider: 'kubernetes (main.tf:7)',
    cluster: `prod (${eks.host})`,
    principal,
    token: expect.stringMatching(/^\d+[sm] old$/),
    'auth mode': 'API_AND_CONFIG_MAP',
    entry: 'none for this principal',
  });
  expect(printedCommands(unknown)[0]).toBe(
    'aws eks create-access-entry --region eu-west-1 --cluster-name prod --principal-arn ' +
      '"$(aws iam get-role --role-name AWSReservedSSO_Dev_0123 --query Role.Arn --output text)"',
  );

  // The entry has a path, and is not on the first page.
  for (const name of ['a', 'b']) await eks.allow(eks.aws.addRole(name), 'none');
  await eks.allow(role, 'read');
  const forbidden = await diagnose(project, APPLY);
  expect(forbidden.causes).toEqual(['kubernetes-forbidden', 'kubernetes-forbidden']);
  expect(forbidden.facts).toMatchObject({ principal, denied: 'create configmaps in default' });
  expect(printedCommands(forbidden).at(-1)).toContain(`--principal-arn ${role.arn} --policy-arn`);

  const dead = await diagnose(project, `--no-live ${APPLY}`, {
    env: { TF_VAR_token: await eks.deadToken(session) },
  });
  expect(dead.said).toContain('The token had expired (kubernetes-unauthorized)');
  expect(dead.facts.token).toMatch(/^6\dm old, expired$/);
});

test("an exec block that is not the aws provider's identity is noticed", async ({ lab }) => {
  const eks = await lab.eks({ authenticationMode: 'CONFIG_MAP' });
  const person = eks.aws.addUser('pat');
  const role = eks.aws.addRole('deploy', { trusts: [person] });
  await eks.allow(role);
  const env = { ...eks.env, ...person.env, TF_VAR_deploy_role: role.arn };
  const project = await lab.project({ fixture: 'diagnosis/exec', env });

  const { said, facts, attempts } = await diagnose(project, APPLY);

  expect(attempts).toBe(1);
  expect(facts).toMatchObject({ principal: person.arn, 'auth mode': 'CONFIG_MAP' });
  expect(facts.signer).toContain(`not the aws provider, which is ${role.arn}`);
  expect(said).toContain(`"--role-arn", "${role.arn}"`);
  expect(said).toContain(`- userarn: ${person.arn}`);
});

test('"aws-auth does not exist" is traced to the map, the mode or the endpoint', async ({ lab }) => {
  const eks = await lab.eks();
  const env = { ...eks.env, TF_VAR_token: await eks.token() };
  const project = await lab.project({ fixture: 'diagnosis/aws-auth', env, toolset: 'older' });

  const missing = await diagnose(project, APPLY);
  expect(missing.said).toContain('really missing (aws-auth-missing)');
  expect(missing.facts).toMatchObject({ provider: 'kubernetes.eks (main.tf:12)', endpoint: 'answers' });

  eks.record.authenticationMode = 'API';
  expect((await diagnose(project, APPLY)).said).toContain('uses access entries only (aws-auth-missing)');

  Object.assign(eks.record, { endpointPublicAccess: false, endpointPrivateAccess: true });
  await eks.freeze();
  const silent = await diagnose(project, APPLY);
  expect(silent.output).toContain('The configmap "aws-auth" does not exist');
  expect(silent.causes).toEqual(['cluster-unreachable']);
  expect(silent.facts).toMatchObject({ endpoint: 'does not answer', access: 'private endpoint only' });
});

test('the objects of a cluster that is gone are forgotten, and no others', async ({ lab }) => {
  const [eks, other] = await Promise.all([lab.eks(), lab.cluster()]);
  const env = {
    ...eks.env,
    TF_VAR_other_host: other.host,
    TF_VAR_other_ca: other.ca,
    TF_VAR_other_token: other.staticToken,
  };
  const project = await lab.project({ fixture: { '.': 'diagnosis/gone', chart: 'charts/web' }, env });
  await succeed(project.terraform(APPLY));
  const before = JSON.parse(project.read('terraform.tfstate'));
  await eks.delete();

  const gone = await diagnose(project, `-chdir=${project.dir} destroy -auto-approve`, { cwd: '..' });
  // Nothing in this state says whose account the cluster was in.
  expect(gone.said).toContain('The cluster may be gone (cluster-unreachable)');
  expect(gone.facts).toMatchObject({
    cloud: 'EKS has no such cluster in account 111122223333, eu-west-1',
    'in state': '3 objects',
  });
  await runPrinted(project, gone, { cwd: '..' });

  const backup = /> (\S+)$/.exec(printedCommands(gone)[0])[1];
  expect(JSON.parse(project.read(`../${backup}`)).resources).toEqual(before.resources);
  expect(await project.state()).toEqual([
    'data.aws_eks_cluster_auth.this',
    'kubernetes_config_map_v1.elsewhere',
  ]);
  await succeed(project.terraform('destroy -auto-approve'));
});

test('a cluster that is being replaced is warned of', async ({ lab }) => {
  const cluster = await lab.cluster();
  const project = await lab.project({
    fixture: 'diagnosis/replaced',
    env: { ...cluster.env, TF_VAR_token: cluster.staticToken },
  });
  await succeed(project.terraform(`${APPLY} -target=terraform_data.cluster`));

  const replaced = await diagnose(project, 'plan -var subnet=b');

  expect(replaced.said).toContain('The cluster is being replaced (cluster-unconfigured)');
  expect(printedCommands(replaced)).toEqual(['terraform apply -target=terraform_data.cluster']);
});

test('a release that is missing from state is imported, and a pending one rolled back', async ({ lab }) => {
  const { cluster, project } = await withRelease(lab);
  await succeed(project.terraform(APPLY));
  await succeed(project.terraform(['state', 'rm', RELEASE]));

  const lost = await diagnose(project, APPLY);
  expect(lost.causes).toEqual(['helm-name-in-use']);
  expect(printedCommands(lost)).toEqual([`terraform import '${RELEASE}' kube-public/shop-front-web`]);
  await runPrinted(project, lost);
  await succeed(project.terraform(APPLY));

  await cutShort(project, cluster);
  const change = `${APPLY} -var greeting=hi`;
  const pending = await diagnose(project, change);
  expect(pending.causes).toEqual(['helm-release-stuck']);
  expect(pending.facts.release).toMatch(/^kube-public\/shop-front-web: pending-upgrade/);
  const ahead = await project.tfauth('doctor --json');
  expect([ahead.exitCode, JSON.parse(ahead.stdout).problems[0].cause]).toEqual([1, 'helm-release-stuck']);
  await runPrinted(project, pending);
  await succeed(project.terraform(change));
});

test('an install that never finished is removed', async ({ lab }) => {
  const { cluster, project } = await withRelease(lab);
  await cutShort(project, cluster);

  const pending = await diagnose(project, APPLY);

  expect(pending.causes).toEqual(['helm-release-stuck']);
  expect(printedCommands(pending)).toEqual([
    `helm uninstall shop-front-web --namespace=kube-public --kube-apiserver=${cluster.host}`,
  ]);
  await runPrinted(project, pending);
  await succeed(project.terraform(APPLY));
});

test('a helm provider that tfauth stopped is diagnosed by its token, not by its last words', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const stranger = eks.aws.addUser('pat');
  const env = { ...eks.env, ...stranger.env, TF_VAR_token: await eks.token(stranger) };
  const project = await lab.project({ fixture: RELEASES, env });

  const { said, facts } = await diagnose(project, APPLY);

  expect(said).toContain('does not know this identity (kubernetes-unauthorized)');
  expect(facts.principal).toBe(stranger.arn);
});

test("a failure that is none of tfauth's business gets no line and no question", async ({ lab }) => {
  const eks = await lab.eks();
  const files = {
    'step.tf':
      'resource "terraform_data" "step" {\n  provisioner "local-exec" {\n    command = "false"\n  }\n}\n',
  };
  const project = await lab.project({
    fixture: 'diagnosis/token',
    files,
    env: { ...eks.env, TF_VAR_token: await eks.token() },
  });

  const { said } = await diagnose(project, `${APPLY} -target=terraform_data.step`);

  expect([said, eks.aws.calls, eks.identities()]).toEqual(['', [], []]);
});

async function withRelease(lab) {
  const cluster = await lab.cluster();
  const env = { ...cluster.env, TF_VAR_token: cluster.staticToken, KUBECONFIG: 'kubeconfig' };
  const project = await lab.project({
    fixture: RELEASES,
    files: { kubeconfig: cluster.kubeconfig() },
    env,
    programs: ['tools'],
  });
  return { cluster, project };
}

/** Kills an apply while Helm waits for a load balancer. */
async function cutShort(project, cluster) {
  const run = project.terraform(`${APPLY} -var load_balancer=true`);
  await run.until(() => cluster.admin.get('/api/v1/namespaces/kube-public/services/shop-front-web'));
  await run.stop();
}
