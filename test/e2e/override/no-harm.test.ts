import { expect } from 'vitest';
import { repeats, succeed, test } from '../../lab/index.ts';
import { APPLY, block, CHART, CLUSTER, HEAD, TOKEN } from './blocks.ts';
import { addOwnLogin, agedToken, callers, each, KEPT, LIVE } from './callers.ts';

async function setUp(lab, text, { toolset = 'current', files = {} } = {}) {
  const eks = await lab.eks();
  const token = await agedToken(eks);
  const env = { ...eks.env, TF_VAR_token: token };
  const project = await lab.project({
    toolset,
    fixture: CHART,
    env,
    files: { 'main.tf': HEAD + text, ...files },
  });
  return { eks, token, project };
}

/** For a plan that only creates, and so needs no cluster. */
function offline(lab, text) {
  const env = { TF_VAR_host: 'https://127.0.0.1:1', TF_VAR_cluster_ca: '' };
  return lab.project({ env, files: { 'main.tf': HEAD + text } });
}

/** Runs a command both ways, and gives what tfauth added. */
async function expectSameResult(project, command, exitCode, options = {}) {
  const [plain, guarded] = [
    await project.terraform(command, options),
    await project.tfauth(command, options),
  ];
  expect([plain.exitCode, guarded.exitCode]).toEqual([exitCode, exitCode]);
  expect(guarded.stdout).toBe(plain.stdout);
  expect(guarded.stderr.replace(/^tfauth: .*\n/gm, '')).toBe(plain.stderr);
  return guarded.stderr.match(/^tfauth: .*/gm) ?? [];
}

test('a folder with no Kubernetes provider, broken HCL and a misspelt argument behave as before', async ({
  lab,
}) => {
  const kubernetes = (lines) => HEAD + block('current', 'kubernetes', 'a', `${TOKEN}\n${lines}`);
  const project = await offline(lab, block('current', 'kubernetes', 'a', TOKEN));

  project.write('main.tf', 'resource "terraform_data" "a" {}\n');
  expect(await expectSameResult(project, 'plan -detailed-exitcode', 2)).toEqual([]);

  project.write('main.tf', kubernetes('insecure = = true'));
  expect(await expectSameResult(project, 'plan', 1)).toEqual([
    expect.stringMatching(/main\.tf does not parse/),
  ]);

  project.write('main.tf', kubernetes('insecur = true'));
  expect(await expectSameResult(project, 'plan', 1)).toEqual([
    expect.stringMatching(/its argument insecur$/),
  ]);

  project.write('main.tf', kubernetes(`insecure = ${'('.repeat(300)}true${')'.repeat(300)}`));
  expect(await expectSameResult(project, 'plan', 0)).toEqual([
    'tfauth: an expression nests more than 256 levels deep. Running without live credentials.',
  ]);
});

test.for(['current', ...repeats('older')])(
  'a cluster unknown until apply is made, used and destroyed in order: %s',
  async (toolset, { lab }) => {
    const lines = ['host', 'cluster_ca_certificate', 'token'].map(
      (name) => `${name} = terraform_data.cluster.output.${name}`,
    );
    const blocks = ['kubernetes', 'helm', 'kubectl'].map((kind) => {
      return block(
        toolset,
        kind,
        kind,
        [...lines, kind === 'kubectl' ? 'load_config_file = false' : ''].join('\n'),
      );
    });
    const cluster = `resource "terraform_data" "cluster" {\ninput = {\n${TOKEN}\n}\n}\n`;
    const { eks, token, project } = await setUp(lab, cluster + blocks.join(''), { toolset });

    const applied = await succeed(project.tfauth(`--strict ${APPLY}`));
    expect(applied.stderr).toBe('');
    expect(callers(eks, token)).toEqual(each('kubernetes helm kubectl', LIVE));

    const { output } = await succeed(project.tfauth('--strict destroy -auto-approve'));
    const [before] = output.split('terraform_data.cluster: Destroying');
    expect(before.match(/Destruction complete/g)).toHaveLength(3);
    expect(callers(eks, token)).toEqual(each('kubernetes helm kubectl', LIVE));
  },
);

test('when Terraform rejects the override, the command runs once more without it', async ({ lab }) => {
  // helm 3 cannot choose between two plugins by a token that is not known yet.
  const exec = 'exec {\napi_version = "client.authentication.k8s.io/v1beta1"\ncommand = "own-login"\n}';
  const helm = block('current', 'helm', 'helm', `${CLUSTER}\ntoken = terraform_data.token.output\n${exec}`);
  const { eks, token, project } = await setUp(
    lab,
    `resource "terraform_data" "token" { input = var.token }${helm}`,
  );
  addOwnLogin(project, eks);

  const strict = await project.tfauth(`--strict ${APPLY}`);
  expect(strict.exitCode).toBe(1);
  expect(strict.stderr).toMatch(/rejected the override.*Stopping/);

  const json = await succeed(project.tfauth('plan -json'));
  expect(json.stderr).toMatch(/rejected the override/);
  expect(json.stdout).not.toMatch(/"@level":"error"|tfauth_override/);
  expect(json.stdout).toContain('"type":"change_summary"');

  // A second command would find the pipe empty, and take the variables' defaults.
  const piped = await project.run(['sh', '-c', 'echo | tfauth plan -var-file=/dev/stdin']);
  expect(piped.exitCode).toBe(1);
  expect(piped.stderr).toContain('not running again without the override: /dev/stdin cannot be read');

  const { stderr, output } = await succeed(project.tfauth(APPLY));
  expect(stderr).toMatch(/^tfauth: Terraform rejected the override .*\n$/);
  expect(output).not.toMatch(/tfauth_override|TFAUTH_/);
  expect(callers(eks, token)).toEqual({ helm: KEPT });
});

test("an error in the user's token is shown in their file alone", async ({ lab }) => {
  const text = block('current', 'kubernetes', 'a', `${CLUSTER}\ntoken = compact([var.nothing])[0]`);
  const project = await offline(lab, text);

  const { exitCode, output } = await project.tfauth('plan');

  expect(exitCode).toBe(1);
  expect(output.match(/ on \S+ line/g)).toEqual([' on main.tf line']);
  expect(output).not.toMatch(/tfauth_override|TFAUTH_/);

  for (const joined of ['', '2>&1']) {
    project.write('json.sh', `tfauth plan -json ${joined}`);
    const { stdout } = await project.run('sh json.sh');
    expect(stdout.match(/"filename":"[^"]+"/g)).toEqual(['"filename":"main.tf"']);
  }
});

test('--strict stops where a cloud token would run unprotected, and only there', async ({ lab }) => {
  const text = `variable "cert" { default = null }\nvariable "key" { default = null }
    ${block('current', 'kubernetes', 'a', `${TOKEN}\nclient_certificate = var.cert\nclient_key = var.key`)}`;
  const { eks, token, project } = await setUp(lab, text);
  const { cert, key } = eks.authority.client('alice', ['system:masters']);
  project.write('kubeconfig', eks.kubeconfig());
  const strictly = (env) => project.tfauth(`--strict ${APPLY}`, { env });

  for (const env of [{ TF_VAR_cert: cert, TF_VAR_key: key }, { KUBE_CONFIG_PATH: 'kubeconfig' }]) {
    const { exitCode, stdout, stderr } = await strictly(env);
    expect({ exitCode, stdout }).toEqual({ exitCode: 1, stdout: '' });
    expect(stderr).toMatch(/no live credentials for provider "kubernetes.a".*Stopping/);
  }
  expect(eks.requests()).toEqual([]);

  await succeed(strictly({ KUBE_CONFIG_PATH: 'kubeconfig', TF_VAR_token: eks.staticToken }));
  expect(callers(eks, token)).toEqual({ a: 'static' });
  await succeed(strictly({}));
  expect(callers(eks, token)).toEqual({ a: LIVE });
});

test('a module that lists its own folder gets the same plan', async ({ lab }) => {
  const listing = 'output "files" { value = fileset(path.module, "*.{tf,yaml}") }';
  const project = await offline(lab, block('current', 'kubernetes', 'a', TOKEN) + listing);

  expect(await expectSameResult(project, 'plan', 0)).toEqual([
    expect.stringMatching(/lists or archives its folder/),
  ]);
  // Whether Terraform would see the override depends on which of the two is quicker.
  expect((await project.tfauth('--live --verbose plan')).stderr).toContain(': live, as');

  const fromAbove = listing.replace('path.module, "', 'path.cwd, "project/');
  project.write('main.tf', HEAD + block('current', 'kubernetes', 'a', TOKEN) + fromAbove);
  expect(await expectSameResult(project, '-chdir=project plan', 0, { cwd: '..' })).toEqual([
    expect.stringMatching(/lists or archives its folder/),
  ]);
});

test('an ephemeral token is live, and no token reaches a plan, state or the log', async ({ lab }) => {
  const text = `variable "brief" { ephemeral = true }
    ${['kubernetes', 'helm'].map((kind) => block('current', kind, kind, `${CLUSTER}\ntoken = var.brief`)).join('')}`;
  const { eks, token, project } = await setUp(lab, text);
  Object.assign(project.env, {
    TF_VAR_token: undefined,
    TF_VAR_brief: token,
    TF_LOG: 'debug',
    TF_LOG_PATH: 'log',
  });

  const runs = [
    await succeed(project.tfauth('plan -out=tfplan')),
    await succeed(project.tfauth('apply tfplan')),
  ];
  const shown = await succeed(project.terraform('show -json tfplan'));

  expect(callers(eks, token)).toEqual(each('kubernetes helm', LIVE));
  expect(shown.stdout).not.toContain('TFAUTH_');
  const written = [...runs.map(({ output }) => output), shown.stdout, project.read('terraform.tfstate')];
  expect(written.join('')).not.toContain('k8s-aws-v1.');
  expect(project.read('log')).not.toContain(token);
});

test('terraform test is live, but for a provider that the test file declares', async ({ lab }) => {
  const run = 'run "make" {}\n';
  const files = {
    'tests/inherits.tftest.hcl': run,
    'tests/declares.tftest.hcl': `variable "host" {}\nvariable "cluster_ca" {}\nvariable "token" {}
      provider "kubernetes" {\nalias = "a"\n${TOKEN}\n}\n${run}`,
  };
  const { eks, token, project } = await setUp(lab, block('current', 'kubernetes', 'a', TOKEN), { files });

  await succeed(project.tfauth('test -filter=tests/inherits.tftest.hcl'));
  expect(callers(eks, token)).toEqual({ a: LIVE });
  await succeed(project.tfauth('test -filter=tests/declares.tftest.hcl'));
  expect(callers(eks, token)).toEqual({ a: KEPT });
});

test("the token still arrives while the plugin's arguments are unknown", async ({ lab }) => {
  const { eks, token, project } = await setUp(
    lab,
    `resource "terraform_data" "name" { input = "" }
    provider "kubernetes" {\n${TOKEN}\ntls_server_name = terraform_data.name.output\n}
    data "kubernetes_config_map_v1" "a" {\nmetadata { name = "a" }\n}`,
  );

  expect(await project.tfauth('plan')).toMatchObject({ exitCode: 0, stderr: '' });
  expect(callers(eks, token)).toEqual({ a: KEPT });
});
