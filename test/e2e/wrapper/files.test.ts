import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { type Project, succeed, test } from '../../lab/index.ts';
import { FIXTURES } from '../../lab/paths.ts';
import { APPLY, configMap, OVERRIDE, pidOf, shell, traces, wrapped } from './setup.ts';

const PROVIDER = readFileSync(join(FIXTURES, 'wrapper/provider.tf'), 'utf8');
const aliased = (alias: string) =>
  `provider "kubernetes" {\n  alias = "${alias}"\n  host  = var.host\n  token = var.token\n}\n`;

/** Terraform asks for it before it starts a provider, and so while the override is still there. */
const PAUSE = { 'pause.tf': 'variable "pause" {}\n' };
const GO = '-var pause=no';

/** Starts an apply with its own state, and holds it before it is under way. */
async function held(project: Project, name: string, cwd = '.') {
  const run = project.tfauth(`${APPLY} -state=${name}.tfstate -var step=true`, { cwd, interactive: true });
  await run.until('Enter a value');
  return {
    finish() {
      run.write('no\n');
      return succeed(run);
    },
    async kill() {
      process.kill(-pidOf(run), 'SIGKILL');
      await run;
    },
  };
}

const ours = (project: Project) => traces(project).filter((name) => !name.endsWith('.lock.info'));

test('after kill -9, plain Terraform works, and any command clears what is left', async ({ lab }) => {
  const eks = await lab.eks();
  const project = await wrapped(lab, {
    env: { ...eks.env, TF_VAR_token: await eks.token() },
    files: { ...PAUSE, 'map.tf': configMap('after', 'terraform_data.slow'), 'alias.tf': aliased('old') },
  });

  await (await held(project, 'a')).kill();
  expect(ours(project)).toEqual(
    expect.arrayContaining([OVERRIDE, '.tfauth-runs', expect.stringMatching(/^tfauth-/)]),
  );
  for (const name of readdirSync(project.tmp).filter((each) => each.startsWith('tfauth-'))) {
    expect(statSync(join(project.tmp, name)).mode & 0o777).toBe(0o700);
  }
  await succeed(project.terraform(`${APPLY} ${GO} -var step=true`));
  expect(eks.identities()).toEqual([eks.user.arn]);
  await succeed(project.tfauth('--help', { cwd: project.home }));
  expect(ours(project)).toEqual([]);

  await (await held(project, 'b')).kill();
  project.write('alias.tf', aliased('new'));
  expect((await project.terraform('init')).output).toContain('Missing base provider configuration');
  // As in a new container: the checkout is the same, and the temporary folder is not.
  await succeed(
    project.tfauth([`-chdir=${project.dir}`, 'init'], { cwd: project.home, env: { TMPDIR: lab.folder() } }),
  );
  expect(project.list().filter((name) => name.includes('tfauth'))).toEqual([]);
});

test('runs in one folder share the override, and the last one removes it', async ({ lab }) => {
  const project = await wrapped(lab, { files: PAUSE });
  const [a, b] = await Promise.all([held(project, 'a'), held(project, 'b')]);
  expect((await a.finish()).stderr).toBe('');

  await succeed(project.tfauth(`--no-live plan ${GO} -out=tfplan`));
  expect(Object.keys(unzipSync(readFileSync(project.path('tfplan')))).join()).not.toContain('tfauth');
  await succeed(project.tfauth('version'));
  expect(existsSync(project.path(OVERRIDE))).toBe(true);

  // A run that needs another override waits for its turn.
  project.write('provider.tf', PROVIDER + aliased('added'));
  const other = project.tfauth('plan', { interactive: true });
  await other.until(/tfauth: waiting for process \d+/);
  expect(project.read(OVERRIDE)).not.toContain('added');
  expect((await b.finish()).stderr).toBe('');
  await other.until('Enter a value');
  expect(project.read(OVERRIDE)).toContain('added');
  other.write('no\n');
  await succeed(other);
  expect(traces(project)).toEqual([]);
});

test('several roots share a child module', async ({ lab }) => {
  const call =
    'variable "host" {}\nvariable "token" {}\nmodule "shared" {\n  source = "../shared"\n  host = var.host\n  token = var.token\n}\n';
  const steps = readFileSync(join(FIXTURES, 'wrapper/main.tf'), 'utf8') + PAUSE['pause.tf'];
  const project = await wrapped(lab, {
    fixture: {},
    init: false,
    files: { 'shared/main.tf': PROVIDER, 'a/main.tf': call + steps, 'b/main.tf': call + steps },
  });
  for (const cwd of ['a', 'b']) await succeed(project.tfauth('init', { cwd }));

  const [a, b] = await Promise.all([held(project, 'a', 'a'), held(project, 'b', 'b')]);
  await a.finish();
  expect(existsSync(project.path(`shared/${OVERRIDE}`))).toBe(true);
  await b.finish();
  expect(traces(project)).toEqual([]);
});

test('a full disk or a read-only folder costs only the live credentials', async ({ lab }) => {
  const project = await wrapped(lab);
  const plan = 'plan -lock=false';
  const { stdout } = await succeed(project.terraform(plan));

  // No file can grow at all.
  const full = await shell(project, `ulimit -f 0; exec tfauth ${plan}`);
  expect(full).toMatchObject({
    exitCode: 0,
    stdout,
    stderr: expect.stringMatching(/^tfauth: .*\(EFBIG\)\n$/),
  });
  expect(traces(project)).toEqual([]);

  chmodSync(project.dir, 0o555);
  const readOnly = await project.tfauth(plan, { unprivileged: true });
  expect(readOnly).toMatchObject({
    exitCode: 0,
    stdout,
    stderr: expect.stringMatching(/^tfauth: .*\(EACCES\)\n$/),
  });
  const report = join(project.home, 'run.json');
  const strict = await project.tfauth(`--strict --report ${report} ${plan}`, { unprivileged: true });
  expect(strict).toMatchObject({ exitCode: 1, stdout: '' });
  expect(JSON.parse(project.read(report))).toMatchObject({ exitCode: 1, units: [{ attempts: 0 }] });
  expect(traces(project)).toEqual([]);
});

test("a very long temporary path, and a user's file with the override's name", async ({ lab }) => {
  const eks = await lab.eks();
  const theirs = 'provider "kubernetes" {\n  token = var.token\n}\n';
  const project = await wrapped(lab, {
    env: { ...eks.env, TF_VAR_token: await eks.deadToken(), TF_VAR_step: 'true' },
    files: { 'map.tf': configMap('made'), [OVERRIDE]: theirs },
  });
  const long = join(project.tmp, 'x'.repeat(200));
  mkdirSync(long);
  // Terraform's own sockets need a short path too.
  const env = { TMPDIR: long, PLUGIN_UNIX_SOCKET_DIR: project.tmp };

  expect((await project.terraform(APPLY, { env })).output).toContain('Unauthorized');
  await succeed(project.tfauth(APPLY, { env }));
  expect(project.read(OVERRIDE)).toBe(theirs);
  expect([traces(project), readdirSync(long)]).toEqual([[OVERRIDE], []]);
});
