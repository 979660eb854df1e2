import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';
import { succeed, test } from '../../lab/index.ts';
import { serve } from '../../lab/serve.ts';
import { diagnose, printedCommands } from '../diagnosis.ts';

const APPLY = 'apply -auto-approve';

const problemsOf = async (project) => {
  const { exitCode, stdout } = await project.tfauth('doctor --json');
  const { providers, problems } = JSON.parse(stdout);
  return {
    exitCode,
    row: providers[0],
    causes: problems.map(({ cause }) => cause),
    advice: problems[0]?.advice,
  };
};

test('a policy that this run attached is waited for, and an entry that it removed is named', async ({
  lab,
}) => {
  const eks = await lab.eks();
  const caller = eks.aws.addUser('newcomer');
  // The test decides when the policy takes effect.
  eks.record.server = undefined;
  const project = await lab.project({
    fixture: 'diagnosis/access',
    env: { ...eks.env, ...caller.env, TF_VAR_caller: caller.arn },
  });
  const afterGrant = async (run) => {
    await run.until('aws_eks_access_policy_association.caller: Creation complete');
    project.gate().open();
    return { run };
  };

  const control = await (await afterGrant(project.terraform(APPLY))).run;
  expect([control.exitCode, control.output]).toEqual([1, expect.stringContaining('is forbidden')]);
  // With no grant in the run, the same 403 is final.
  const final = await diagnose(project, APPLY);
  expect([final.causes, final.attempts]).toEqual([['kubernetes-forbidden'], 1]);

  const { run } = await afterGrant(
    project.tfauth(`${APPLY} -replace=aws_eks_access_policy_association.caller`),
  );
  await run.until('waiting up to a minute');
  await eks.grant(caller.arn);
  expect((await succeed(run)).stderr).toContain('the access that this run granted has taken effect');

  const removed = await diagnose(project, 'destroy -auto-approve', {}, async (destroy) => {
    await destroy.until('aws_eks_access_entry.caller: Destruction complete');
    await eks.forgetEndedTokens();
    project.gate('destroy').open();
  });
  expect(removed.attempts).toBe(1);
  expect(removed.facts).toMatchObject({
    failed: 'kubernetes_config_map_v1.app',
    provider: 'kubernetes (main.tf:25)',
  });
  expect(removed.prose).toMatch(/removed its own access.*depends_on = \[.*aws_eks_access_entry\.caller\]/);
  expect(removed.said).not.toMatch(/guess|create-access-entry/);

  const next = await diagnose(project, 'destroy -auto-approve');
  expect(next.attempts).toBe(1);
  expect(next.prose).toMatch(/configuration gives is missing.*depends_on = \[aws_eks_access_entry\.caller, /);
  expect(next.said).not.toContain('create-access-entry');
  await succeed(project.run(['sh', '-ec', `${printedCommands(next).at(-1)} -auto-approve`]));
  await succeed(project.terraform('destroy -auto-approve'));
});

test("on GKE, a missing role, an empty certificate and a cluster under repair get GKE's advice", async ({
  lab,
}) => {
  const gke = await startGke(lab);
  const account = gke.google.serviceAccount('newcomer');
  const env = { ...gke.env, GOOGLE_CREDENTIALS: account.json };
  const project = await lab.project({ fixture: 'gke', env, programs: ['google'] });
  const grant = `gcloud projects add-iam-policy-binding ${env.GOOGLE_PROJECT} --member=serviceAccount:${account.email} --role=roles/container.developer`;

  expect(await problemsOf(project)).toMatchObject({
    exitCode: 1,
    row: { cluster: 'no rights', accepted: true },
    causes: ['kubernetes-forbidden'],
    advice: expect.stringContaining(grant),
  });
  expect(printedCommands(await diagnose(project, APPLY))).toEqual([grant]);

  const original = project.read('main.tf');
  const certificate =
    'client_certificate = base64decode(data.google_container_cluster.this.master_auth[0].client_certificate)';
  project.write('main.tf', original.replace(/token +=.*/, certificate));
  const anonymous = await diagnose(project, APPLY);
  expect(anonymous.causes).toEqual(['kubernetes-anonymous']);
  expect(printedCommands(anonymous)).toEqual(['token = data.google_client_config.default.access_token']);

  project.write('main.tf', original);
  gke.record.status = 'RECONCILING';
  await gke.stop();
  const changing = await diagnose(project, APPLY);
  expect(changing.said).toContain('The cluster is being changed (cluster-unreachable)');
  expect(changing.facts.status).toBe('RECONCILING');
  expect(changing.said).not.toContain('firewall');
});

test('rights in one namespace, or to one kind of object, are no fault', async ({ lab }) => {
  const eks = await lab.eks();
  const user = eks.aws.addUser('pat');
  await eks.allow(user, 'none');
  const env = {
    ...eks.env,
    ...user.env,
    TF_VAR_token: await eks.token(user),
    TF_VAR_namespace: 'kube-public',
  };
  const project = await lab.project({ fixture: 'diagnosis/token', env });
  const inNamespace = project.read('main.tf').replace('name = each.key', '$&\nnamespace = var.namespace');
  project.write('main.tf', `${inNamespace}\nvariable "namespace" {}`);
  expect((await problemsOf(project)).advice).toMatch(/nor in|associate-access-policy/);

  const rbac = '/apis/rbac.authorization.k8s.io/v1/namespaces/kube-public';
  const metadata = { name: 'pat' };
  await eks.admin.post(`${rbac}/roles`, {
    metadata,
    rules: [{ apiGroups: [''], resources: ['services'], verbs: ['get'] }],
  });
  await eks.admin.post(`${rbac}/rolebindings`, {
    metadata,
    roleRef: { kind: 'Role', ...metadata },
    subjects: [{ kind: 'User', name: user.arn }],
  });
  expect(await problemsOf(project)).toMatchObject({ exitCode: 0, row: { cluster: 'accepts' } });
});

test("on AKS, no role, no credential, the wrong audience and a stopped cluster get AKS's advice", async ({
  lab,
}) => {
  const aks = await startAks(lab);
  const { azure } = aks;
  const application = azure.addApplication();
  const properties = { aadProfile: { managed: true, enableAzureRBAC: true } };
  azure.clusters[0] = { ...azure.clusters[0], properties };
  const env = { ...aks.env, ...azure.login.secret(application) };
  const project = await lab.project({ fixture: 'aks', env, programs: ['azurerm'] });
  const original = project.read('main.tf');

  expect(await problemsOf(project)).toMatchObject({
    exitCode: 1,
    causes: ['kubernetes-forbidden'],
    advice: expect.stringMatching(
      `az role assignment create --assignee ${application.objectId} .* --scope /subscriptions/\\S+/prod$`,
    ),
  });

  const bare = original.replace(/^ +(?:username|password|client_\w+) +=.*\n/gm, '');
  const token = azure.token(application, 'secret', 'https://management.azure.com/').token;
  project.write('main.tf', `${bare.replace('load_config_file', 'token = file("token")\n$&')}`);
  project.write('token', token);
  const audience = await diagnose(project, APPLY);
  expect([audience.attempts, audience.facts.audience]).toEqual([1, 'https://management.azure.com/']);

  // AKS allows no anonymous request, and the lab's API server does: this front has it refuse them.
  const front = await serve(async ({ method, url }) => {
    const { status, text } = await aks.admin.send(method, url.pathname, { token: 'none' });
    return { status, body: JSON.parse(text) };
  }, aks.authority.server('127.0.0.1'));
  lab.defer(front.close);
  azure.clusters[0] = { ...azure.clusters[0], host: front.url };
  project.write('main.tf', bare);
  const anonymous = await diagnose(project, APPLY);
  expect([anonymous.causes, anonymous.attempts]).toEqual([['kubernetes-anonymous'], 1]);
  expect(anonymous.said).toContain('["token", "aks"]');
  expect(anonymous.said).not.toMatch(/eks|guess/i);

  await front.close();
  Object.assign(properties, { powerState: { code: 'Stopped' } });
  const { advice } = await problemsOf(project);
  expect(advice).toMatch(/The cluster is stopped.*az aks start .*--resource-group platform --name prod/s);
});

test("a provisioner's refused kubectl or helm is diagnosed, and never run again", async ({ lab }) => {
  const eks = await lab.eks();
  const [stranger, reader] = [eks.aws.addUser('stranger'), eks.aws.addUser('reader')];
  await eks.allow(reader, 'read');
  const main = `
    variable "host" {}
    variable "cluster_name" {}
    variable "command" {}
    data "aws_eks_cluster_auth" "this" { name = var.cluster_name }
    resource "terraform_data" "step" {
      provisioner "local-exec" {
        command     = "echo ran >> runs; \${var.command}"
        environment = { HOST = var.host, TOKEN = data.aws_eks_cluster_auth.this.token }
      }
    }`;
  const project = await lab.project({
    files: { 'main.tf': main, 'ca.pem': eks.ca },
    env: eks.env,
    programs: ['tools'],
  });
  const as = ({ env }, command) => ({ env: { ...env, TF_VAR_command: command } });
  const kubectl = 'kubectl --server $HOST --certificate-authority ca.pem --token $TOKEN';
  const helm = 'helm list --kube-apiserver $HOST --kube-ca-file ca.pem --kube-token $TOKEN';

  const unknown = await diagnose(project, APPLY, as(stranger, helm));
  expect(unknown.prose).toContain('A program was refused: the cluster does not know this identity');
  expect(unknown.causes).toEqual(['other']);
  expect(unknown.facts).toMatchObject({
    program: 'helm list',
    principal: stranger.arn,
    entry: 'none for this principal',
  });

  const forbidden = await diagnose(project, APPLY, as(reader, `${kubectl} create configmap app`));
  expect(forbidden.facts).toMatchObject({ principal: reader.arn, denied: 'create configmaps in default' });
  expect(printedCommands(forbidden)).toEqual([
    expect.stringContaining(`--cluster-name prod --principal-arn ${reader.arn}`),
  ]);

  const role = eks.aws.addRole('deploy');
  await eks.allow(role);
  const session = eks.aws.startSession(role);
  const ended = await diagnose(
    project,
    APPLY,
    as(session, `gate; ${kubectl} get namespaces`),
    async (run) => {
      await run.until(project.gate().isReached);
      await eks.endSession(session);
      project.gate().open();
    },
  );
  expect(ended.causes).toEqual(['cloud-credentials-expired']);
  expect(project.read('runs')).toBe('ran\n'.repeat(3));
});
