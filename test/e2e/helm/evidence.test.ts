// What tfauth accepts as evidence about a release, where the provider's connection is hard to know.
import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { createAuthority } from '../../lab/certificates.ts';
import { startHttpBackend } from '../../lab/http-backend.ts';
import { succeed, test } from '../../lab/index.ts';
import type { Run } from '../../lab/project/run.ts';
import { linesOf } from '../config-maps.ts';
import { TF_ENCRYPTION } from '../encryption.ts';
import { provider, RELEASE, STATE, sharedCluster, WITH_TOKEN } from './stack.ts';
import { connect, DESTROY, EPHEMERAL_TOKEN, REFRESH, readHostFrom } from './ways.ts';

const stackOf = sharedCluster();
const APPLY = 'apply -auto-approve';
const kubeconfigOf = ({ eks, tunnel }, user?) => eks.kubeconfig(user).replace(eks.host, tunnel.url);

async function installed(lab, options?) {
  const stack = await stackOf(lab, options);
  await stack.install();
  return stack;
}

/** Plain Terraform loses the release with this command, and tfauth keeps it and fails. */
async function expectKept({ project, entries }, command, says, arrange = () => {}) {
  const [state, before] = [project.read(STATE), entries()];
  await arrange();
  await succeed(project.run(['bash', '-c', `terraform ${command}`]));
  expect(entries(), 'plain Terraform').toEqual([]);
  project.write(STATE, state);
  await arrange();
  const { exitCode, stderr } = await project.run(['bash', '-c', `tfauth ${command}`]);
  expect([exitCode, entries().length]).toEqual([1, before.length]);
  expect(stderr).toMatch(says);
  project.write(STATE, state);
}

async function silently(run) {
  expect(linesOf(await succeed(run))).toEqual([]);
}

test('a release that vanishes in a refresh stays, whatever keeps tfauth from asking', async ({ lab }) => {
  const stack = await installed(lab);
  const says = /cannot ask the cluster to confirm it.*terraform state rm 'helm_release\.web\[0\]'/s;
  await expectKept(stack, `refresh -var-file=<(echo 'token = "revoked"')`, says);

  stack.project.write('kubeconfig', kubeconfigOf(stack, { 'auth-provider': { name: 'oidc' } }));
  connect(stack, 'config_path = "kubeconfig"');
  await expectKept(stack, DESTROY, /hides it: .*no Auth Provider found/);
  // A host that is down needs no login to tell, so even a deletion does not stand.
  await stack.tunnel.close();
  await expectKept(stack, `${DESTROY} -refresh=false`, /connection refused.*Nothing was run/s);
});

test('with an ephemeral token, neither a piped -var-file nor a wrong driver hides a loss', async ({
  lab,
}) => {
  const stack = await installed(lab, { files: EPHEMERAL_TOKEN });
  const blind = `${DESTROY} -refresh=false`;
  const piped = `${blind} -var-file=<(echo 'token = "revoked"')`;
  await expectKept(stack, piped, /hides it: .*provide credentials.*Put back/s);
  connect(stack, WITH_TOKEN, 'helm_driver = "configmap"');
  await expectKept(stack, blind, /Helm's records are in secrets.*Nothing was run/s);
});

test('where only the provider can ask, a creation that fails does not hide a pretended deletion', async ({
  lab,
}) => {
  const stack = await installed(lab, { files: EPHEMERAL_TOKEN });
  const { project, entries, isRunning } = stack;
  const version = 'client.authentication.k8s.io/v1';
  const credential = JSON.stringify({ kind: 'ExecCredential', apiVersion: version, status: { token: '%s' } });
  // It fails for the run alone: in tfauth's own plan, the files are links.
  const script = `#!/bin/sh\n[ -L provider.tf ] && printf '${credential}' "$TOKEN"\n`;
  project.write(`${project.bin}/get-token`, script, 0o755);
  const exec = `exec = { api_version = "${version}", command = "get-token", env = { TOKEN = var.token } }`;
  connect(stack, WITH_TOKEN.replace('token = var.token', exec));
  const provisioner = 'provisioner "local-exec" {\n when = destroy\n command = "gate drain"\n}';
  project.write('drain_override.tf', `resource "helm_release" "web" {\n${provisioner}\n}`);
  project.write('other.tf', 'resource "helm_release" "other" {\n name = "other"\n chart = "./chart"\n}');

  const run = project.tfauth(`${APPLY} -refresh=false -var enabled=false`);
  await run.until('helm_release.other: Creating');
  project.gate('drain').open();

  const { exitCode, stderr } = await run;
  expect([exitCode, entries().map(({ name }) => name), await isRunning()]).toEqual([1, ['web'], true]);
  expect(stderr).toContain(`Put back in the state: ${RELEASE}`);
});

test('where only the provider can ask, a replacement that is left as failed raises no alarm', async ({
  lab,
}) => {
  const { project, entries, at } = await installed(lab, { files: EPHEMERAL_TOKEN });
  project.write('chart/templates/refused.yaml', 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: _ }');
  let run: Run;
  const start = () => {
    run = project.tfauth(`${APPLY} -replace=${RELEASE} -replace=terraform_data.access`);
    return run;
  };
  // A suspended tfauth asks about the deletion only once the name is in use again.
  const { ended } = await at('access', start, () => run.child.kill('SIGSTOP'));
  await run.until(() => !existsSync(project.path('.terraform.tfstate.lock.info')));
  run.child.kill('SIGCONT');

  const result = await ended;
  expect([result.exitCode, entries()]).toEqual([1, []]);
  expect(result.stderr).toContain('Helm release error');
  expect(linesOf(result)).toEqual([expect.stringContaining('this run may have installed it again')]);
});

test("a failure is not put down to a pod's account, a tunnel or another target", async ({ lab }) => {
  const stack = await installed(lab);
  const { project, tunnel } = stack;
  const blind = `${DESTROY} -refresh=false`;
  readHostFrom(stack, 'tunnel');
  await succeed(project.terraform(APPLY));
  project.write('ca.auto.tfvars.json', JSON.stringify({ cluster_ca: createAuthority().cert }));
  await expectKept(stack, blind, /cannot be reached: .*certificate/);
  await tunnel.close();
  await expectKept(stack, `${blind} -target=terraform_data.cluster`, /connection refused.*Nothing was run/s);
  // A keyed target leaves it open what the run will take, so it starts, and tfauth says why it stops it.
  project.write('keyed_override.tf', 'resource "terraform_data" "cluster" { count = 1 }');
  await succeed(project.terraform(`${APPLY} -target=terraform_data.cluster`));
  await expectKept(stack, `${blind} '-target=terraform_data.cluster[0]'`, /connection refused.*interrupted/s);

  connect(stack, 'config_path = "missing"');
  project.env.KUBERNETES_SERVICE_HOST = '127.0.0.1';
  project.env.KUBERNETES_SERVICE_PORT = new URL(tunnel.url).port;
  await expectKept(stack, blind, /it has no host.*Nothing was run/s);
});

test('another cluster than the provider asks is not believed', async ({ lab }) => {
  const files = { 'login.tf': 'data "external" "login" { program = ["echo", "{}"] }' };
  const [stack, other] = await Promise.all([installed(lab, { files }), lab.cluster()]);
  const { project, tunnel } = stack;
  project.write('prod', kubeconfigOf(stack));
  const useDev = () => project.write('current', other.kubeconfig());
  connect(stack, 'config_path = "current"');
  await tunnel.close();
  project.env.KUBE_CONFIG_PATHS = 'prod';
  await expectKept(stack, REFRESH, /connection refused.*Nothing was run/s, useDev);

  // The run itself switches the kubeconfig, after tfauth has first asked.
  project.env.KUBE_CONFIG_PATHS = undefined;
  project.write('login.tf', 'data "external" "login" { program = ["sh", "-c", "cp prod current; echo {}"] }');
  project.write(
    'login_override.tf',
    'resource "helm_release" "web" { description = data.external.login.id }',
  );
  await expectKept(stack, REFRESH, /connection refused/, useDev);
});

test("a module's optional attributes and a deprecated resource are evaluated", async ({ lab }) => {
  const connection = `host = var.cluster.host, cluster_ca_certificate = var.cluster.tls.ca[var.key].pem,
    insecure = var.cluster.tls.insecure, token = var.cluster.token, proxy_url = var.cluster.tls.ca.a.proxy`;
  const files = {
    'site/main.tf': `variable "name" {}
      variable "key" {
        default  = "a"
        nullable = false
      }
      variable "cluster" {
        type = object({
          host  = string
          token = optional(string)
          tls = optional(object({
            insecure = optional(bool, false)
            ca       = optional(map(object({ pem = string, proxy = optional(string) })), {})
          }), {})
        })
      }
      ${provider(connection)}
      resource "helm_release" "app" {
        name  = var.name
        chart = "./chart"
      }`,
    'site.tf': `provider "kubernetes" { config_path = "good" }
      resource "kubernetes_secret" "login" {
        metadata { name = "\${var.name}-login" }
        data = { token = var.token }
      }
      module "site" {
        source  = "./site"
        name    = var.name
        key     = null
        cluster = {
          host  = var.host
          token = kubernetes_secret.login.data.token
          tls   = { ca = { a = { pem = var.cluster_ca } } }
        }
      }`,
  };
  const { project, eks, name, install, entries } = await stackOf(lab, {
    files,
    env: { TF_VAR_enabled: 'false' },
  });
  project.write('good', eks.kubeconfig());
  await install();
  // Only with the whole connection can tfauth confirm this.
  await eks.admin.delete(`/api/v1/namespaces/default/secrets/sh.helm.release.v1.${name}.v1`);
  await silently(project.tfauth(REFRESH));
  expect(entries()).toEqual([]);
});

test('a change before a deletion did not remove the way since', async ({ lab }) => {
  const upgrade = (version) => `resource "terraform_data" "upgrade" { input = "${version}" }`;
  const stack = await stackOf(lab, { files: { 'upgrade.tf': upgrade('1.33') } });
  const { project, tunnel } = stack;
  await succeed(project.terraform(`${APPLY} -target=terraform_data.upgrade`));
  readHostFrom(stack, 'infra', 'depends_on = [terraform_data.upgrade]');
  await stack.install();
  project.write('upgrade.tf', upgrade('1.34'));
  await succeed(project.terraform('plan -refresh=false -var enabled=false -out=tfplan'));
  await tunnel.close();
  await expectKept(stack, 'apply tfplan', /connection refused.*Put back/s);
});

test('to replace what only passes the host on is not to replace the cluster', async ({ lab }) => {
  const files = {
    'wait.tf':
      'resource "time_sleep" "ready" {\n create_duration = "1ms"\n triggers = { host = var.host }\n}',
    'provider.tf': provider(WITH_TOKEN.replace('var.host', 'time_sleep.ready.triggers.host')),
  };
  const { project, tunnel } = await installed(lab, { files });
  await tunnel.close();
  const { exitCode, output } = await project.tfauth('plan -replace=time_sleep.ready -out=tfplan');
  expect([exitCode, existsSync(project.path('tfplan'))]).toEqual([1, false]);
  expect(output).toContain(`${RELEASE} will be created`);
  expect(output).toContain('connection refused');
});

test('a login that the apply changes or adds is no obstacle', async ({ lab }) => {
  const files = {
    'login.tf': `resource "terraform_data" "login" { input = var.token }
      data "external" "login" { program = ["sh", "-c", "cp good kubeconfig; echo {}"] }`,
    good: '',
    'provider.tf': provider(WITH_TOKEN.replace('var.token', 'terraform_data.login.input')),
  };
  const stack = await installed(lab, { files });
  const { project, eks, isRunning } = stack;
  const state = project.read(STATE);

  project.write('good', eks.kubeconfig());
  project.write('kubeconfig', eks.kubeconfig({ token: 'expired' }));
  connect(stack, 'config_path = "kubeconfig"');
  project.write(
    'main.tf',
    project.read('main.tf').replace('[terraform_data.nodes]', '[data.external.login]'),
  );
  await silently(project.tfauth(APPLY));

  project.write('provider.tf', files['provider.tf']);
  project.write(STATE, state.replaceAll(eks.staticToken, 'revoked'));
  await silently(project.tfauth(`${APPLY} -var enabled=false`));
  expect(await isRunning()).toBe(false);
});

test("a data source's token that is refused in mid-destroy is the cause, unless it is only the state's", async ({
  lab,
}) => {
  const files = {
    'login.tf': 'data "external" "login" { program = ["cat", "login.json"] }',
    'provider.tf': provider(WITH_TOKEN.replace('var.token', 'data.external.login.result.token')),
  };
  const { project, eks, name, install, at, entries, isRunning } = await stackOf(lab, { files });
  const logIn = (token) => project.write('login.json', JSON.stringify({ token }));
  const user = `system:serviceaccount:default:${name}`;
  logIn(await eks.serviceAccountToken(name));
  await eks.grant(user);
  await install();
  const state = project.read(STATE);
  const destroy = async () => {
    await eks.grant(user);
    project.write(STATE, state);
    const start = () => project.tfauth(DESTROY);
    return (await at('access', start, () => eks.revoke(user))).ended;
  };

  const { exitCode, stderr } = await destroy();
  expect([exitCode, entries().length, await isRunning()]).toEqual([1, 1, true]);
  expect(stderr).toContain('answers 403');

  logIn(eks.staticToken);
  await silently(destroy());
  expect(await isRunning()).toBe(false);
});

test('a state that tfauth cannot read hides no loss', async ({ lab }) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const { project, tunnel } = await installed(lab, { files: { 'backend.tf': backend.configuration } });
  await tunnel.close();
  await succeed(project.terraform('plan -var enabled=false -out=tfplan'));
  const real = (await project.run(['sh', '-c', 'command -v terraform'])).stdout.trim();
  project.write(
    `${project.bin}/terraform`,
    `#!/bin/sh\n[ "$1" = state ] && exit 1\nexec ${real} "$@"\n`,
    0o755,
  );

  project.gate('nodes').close();
  for (const [command, says] of [
    ['apply tfplan', /connection refused.*Nothing was run/s],
    ['plan', /cannot read the state.*The state is unchanged/s],
    [DESTROY, /cannot read the state.*interrupted the run/s],
  ]) {
    expect(backend.state).toContain('"helm_release"');
    const { exitCode, stderr } = await project.tfauth(command);
    expect([exitCode, stderr], command).toEqual([1, expect.stringMatching(says)]);
  }
});

test('a release that an encrypted errored.tfstate lacks can be restored to the backend', async ({ lab }) => {
  const backend = await startHttpBackend();
  lab.defer(backend.close);
  const { project, tunnel, at } = await installed(lab, {
    toolset: 'tofu',
    env: { TF_ENCRYPTION: TF_ENCRYPTION.replace('plan {', 'state {') },
    files: { 'backend.tf': backend.configuration },
  });
  const dropBoth = () => Promise.all([backend.failing.add('POST'), tunnel.close()]);
  const { ended } = await at('access', () => project.tfauth(DESTROY), dropBoth);
  const { exitCode, stderr } = await ended;
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining('errored.tfstate is encrypted')]);

  backend.failing.clear();
  backend.state = project.read('errored.tfstate');
  expect(await project.state()).not.toContain(RELEASE);
  await succeed(project.run(/^tfauth: +(tfauth restore \S+)$/m.exec(stderr)[1]));
  expect(await project.state()).toContain(RELEASE);
});
