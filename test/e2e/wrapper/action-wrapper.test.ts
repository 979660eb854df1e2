import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { succeed, test, until } from '../../lab/index.ts';
import { repeats } from '../../lab/repeats.ts';
import { installActionWrapper } from './action-wrapper.ts';
import { APPLY, bare, pidOf, slowBackend, traces, wrapped } from './setup.ts';

const TOOLSETS = ['current', ...repeats('tofu')] as const;
const programOf = (toolset: string) => (toolset === 'tofu' ? 'tofu' : 'terraform');
const READ = 'data "kubernetes_namespace_v1" "default" {\n  metadata {\n    name = "default"\n  }\n}\n';
const SECRET = 'resource "terraform_data" "secret" {\n  input = sensitive("only-in-state")\n}\n';
const STEPS = `
resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "gate" }
  depends_on = [terraform_data.first]
}`;

test("a refused plan ends, and tfauth's own calls stay out of the step's outputs", async ({ lab }) => {
  const eks = await lab.eks();
  const stranger = eks.aws.addUser('stranger');
  const env = { ...eks.env, ...stranger.env, TF_VAR_token: await eks.token(stranger) };
  const project = await wrapped(lab, { env, files: { 'main.tf': SECRET }, programs: ['terragrunt'] });
  await succeed(project.terraform(APPLY));
  project.write('read.tf', READ);
  const { endStep, path } = installActionWrapper(lab, project);

  await project.terraform('plan -no-color');
  const plain = endStep().outputs;
  expect(plain).toMatchObject({ exitcode: '1', stderr: expect.stringContaining('Unauthorized') });

  const { exitCode, stderr } = await project.tfauth('--no-live plan -no-color');
  const { text, outputs } = endStep();
  expect([exitCode, outputs.exitcode]).toEqual([1, '1']);
  // With no plugin to tell it, naming the host takes the console.
  expect(stderr).toContain(eks.host);
  expect(outputs.stdout).toContain('Planning failed');
  expect(outputs.stderr).toContain(plain.stderr);
  expect(outputs.stderr).toContain(stranger.arn);
  expect(text).not.toContain('only-in-state');

  expect((await project.tfauth('doctor')).stdout).toContain(eks.host);
  expect(endStep().text).toBe('');

  // Behind a script, tfauth cannot tell what the wrapper is.
  project.write(`${project.bin}/terraform-script`, `#!/bin/sh\n'${path}' "$@"\n`, 0o755);
  expect((await project.tfauth('--no-live --binary terraform-script plan')).exitCode).toBe(1);
  const unknown = endStep();
  expect([unknown.outputs.exitcode, traces(project)]).toEqual(['1', []]);
  expect(unknown.text).not.toContain('only-in-state');

  project.write('terragrunt.hcl', '');
  expect((await project.tfauth('--no-live plan')).exitCode).toBe(1);
  const unit = endStep();
  expect(unit.outputs).toMatchObject({ exitcode: '1', stderr: expect.stringContaining(stranger.arn) });
  expect(unit.text).not.toContain('only-in-state');

  expect((await project.tfauth('doctor')).stdout).toContain(eks.host);
  expect(endStep().text).toBe('');
});

test.for(TOOLSETS)('a step sees the same as with the wrapper of %s alone', async (toolset, { lab }) => {
  const project = await bare(lab, SECRET, {
    toolset,
    programs: ['terragrunt'],
    env: { TFAUTH_BINARY: programOf(toolset) },
  });
  const { endStep } = installActionWrapper(lab, project, programOf(toolset));
  const codes: unknown[] = [];
  for (const line of ['plan -detailed-exitcode', 'plan -var=unknown=1', 'workspace show', 'state show a.b']) {
    const steps: unknown[] = [];
    for (const program of [project.terraform, project.tfauth]) {
      const { exitCode, stdout, stderr } = await program(line);
      const { outputs } = endStep();
      steps.push({ exitCode, stdout, stderr, outputs });
      if (program === project.tfauth) codes.push(`${exitCode} ${outputs.exitcode}`);
    }
    expect(steps[1], line).toEqual(steps[0]);
  }
  expect(codes).toEqual(['0 2', '1 1', '0 0', '1 1']);

  for (const line of [
    '--retries many plan',
    '--config missing.yaml plan',
    '--config missing.yaml run-all plan',
  ]) {
    project.write('terragrunt.hcl', '');
    const { exitCode } = await project.tfauth(
      line.includes('run-all') ? line : line.replace('plan', '-chdir=. plan'),
    );
    expect([exitCode, endStep().outputs], line).toEqual([
      1,
      { stdout: '', stderr: expect.stringMatching(/^tfauth: .*(many|missing)/), exitcode: '1' },
    ]);
  }

  for (const program of [project.terragrunt, project.tfauth]) {
    const { exitCode } = await program('plan -detailed-exitcode');
    expect([exitCode, endStep().outputs]).toMatchObject([
      0,
      { exitcode: '2', stdout: expect.stringContaining('1 to add') },
    ]);
  }
});

test.for(TOOLSETS)('an interrupt reaches %s once, past its wrapper', async (toolset, { lab }) => {
  const backend = await slowBackend(lab);
  const project = await bare(lab, backend.configuration + STEPS, { toolset, init: true });
  const { endStep } = installActionWrapper(lab, project, programOf(toolset));
  const interrupt = async (program: typeof project.tfauth, sign: number, signal: string) => {
    backend.resetAndHold();
    project.gate().close();
    const run = program(APPLY);
    await run.until(project.gate().isReached);
    process.kill(sign * pidOf(run), signal);
    return { run };
  };

  // For a hang-up, tfauth sends an interrupt of its own.
  for (const [sign, signal] of [
    [1, 'SIGINT'],
    [-1, 'SIGINT'],
    [1, 'SIGHUP'],
  ] as const) {
    const { run } = await interrupt(project.tfauth, sign, signal);
    await until(() => backend.isSaving);
    // Time for a second interrupt to arrive, if there were one.
    await sleep(300);
    backend.accept();
    const { exitCode, output } = await run;
    expect(output.match(/\w+ interrupts received|Interrupt received/g)).toEqual(['Interrupt received']);
    expect([exitCode, endStep().outputs.exitcode, backend.isLocked]).toEqual([1, '1', false]);
    expect(backend.state).toContain('"first"');
  }

  const { run: plain } = await interrupt(project.terraform, -1, 'SIGINT');
  expect([(await plain).signal, endStep().text]).toEqual(['SIGINT', '']);
});
