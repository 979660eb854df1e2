import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { type Project, succeed, test, until } from '../../lab/index.ts';
import type { Run } from '../../lab/project/run.ts';
import {
  APPLY,
  bare,
  childrenOf,
  configMap,
  pidOf,
  requiring,
  shell,
  slowBackend,
  traces,
  wrapped,
} from './setup.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const toGroup = (run: Run, signal: string) => process.kill(-pidOf(run), signal);
const toProcess = (run: Run, signal: string) => process.kill(pidOf(run), signal);
const hasEnded = (run: Run) => run.child.exitCode !== null || run.child.signalCode !== null;

const DELIVERIES: Record<string, (run: Run) => unknown> = {
  'Ctrl-C at a terminal': (run) => run.write('\x03'),
  'SIGINT to the process': (run) => toProcess(run, 'SIGINT'),
  'SIGTERM to the group': (run) => toGroup(run, 'SIGTERM'),
  'SIGHUP to the group': (run) => toGroup(run, 'SIGHUP'),
  'to the group, then passed on late, as by a busy npm': async (run) => {
    toGroup(run, 'SIGINT');
    await run.until('Interrupt received');
    await sleep(600);
    toProcess(run, 'SIGINT');
  },
  'to the process and then the group, as by timeout': (run) =>
    toProcess(run, 'SIGTERM') && toGroup(run, 'SIGTERM'),
  'a terminal that closes': (run) => toProcess(run, 'SIGKILL'),
  'kill -9 of tfauth alone': (run) => toProcess(run, 'SIGKILL'),
};

test.for(['current', 'tofu'] as const)(
  '%s is interrupted once, and saves its state',
  async (toolset, { lab }) => {
    const backend = await slowBackend(lab);
    const project = await bare(lab, backend.configuration, {
      toolset,
      init: true,
      files: { 'steps.tf': STEPS },
    });
    const start = async (program: Project['run'], terminal = false) => {
      backend.resetAndHold();
      project.gate().close();
      const run = program(APPLY, { terminal });
      await run.until(project.gate().isReached);
      return { run };
    };

    for (const [name, deliver] of Object.entries(DELIVERIES)) {
      const { run } = await start(project.tfauth, name.includes('terminal'));
      await deliver(run);
      await until(() => backend.isSaving);
      // Time for a second interrupt to arrive, if there were one.
      await sleep(300);
      const isKilled = /closes|kill -9/.test(name);
      expect(hasEnded(run), name).toBe(isKilled);
      backend.accept();
      const { exitCode, output } = await run;
      await until(() => !backend.isLocked);
      expect(backend.state, name).toContain('"first"');
      if (!isKilled)
        expect([exitCode, output.match(/\w+ interrupts received|Interrupt received/g)], name).toEqual([
          1,
          ['Interrupt received'],
        ]);
    }

    const { run: insisted } = await start(project.tfauth);
    toProcess(insisted, 'SIGINT');
    await insisted.until('Interrupt received');
    await sleep(600);
    toProcess(insisted, 'SIGINT');
    await insisted.until('Two interrupts received');
    backend.accept();
    await insisted;

    const { run: plain } = await start(project.terraform);
    toGroup(plain, 'SIGHUP');
    expect([(await plain).signal, backend.isLocked]).toEqual(['SIGHUP', true]);
  },
);

const STEPS = `
resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "gate" }
  depends_on = [terraform_data.first]
}`;

test.runIf(spawnSync('unshare', ['-rm', 'true']).status === 0)(
  'with no /bin/sh, Terraform is still interrupted once',
  async ({ lab }) => {
    const backend = await slowBackend(lab);
    const wait =
      'interpreter = ["node", "-e"]\ncommand = "console.log(6 * 7 + `!`); setInterval(() => {}, 1000)"';
    const steps = STEPS.replace('{ command = "gate" }', `{\n${wait}\n}`);
    const project = await bare(lab, backend.configuration + steps, { init: true, programs: ['terragrunt'] });
    const hidden = ['unshare', '-rm', 'sh', '-c', 'mount --bind /dev/null /bin/sh && exec tfauth "$@"', 'sh'];
    const env = { PATH: `${project.env.PATH}:/usr/bin:/bin` };
    for (const [deliver, signal] of [
      [toGroup, 'SIGINT'],
      [toProcess, 'SIGINT'],
      [toGroup, 'SIGHUP'],
    ] as const) {
      backend.resetAndHold();
      const run = project.run([...hidden, ...APPLY.split(' ')], { env });
      await run.until('42!');
      deliver(run, signal);
      await until(() => backend.isSaving);
      await sleep(1000);
      backend.accept();
      const { exitCode, output } = await run;
      expect([
        exitCode,
        backend.isLocked,
        output.match(/\w+ interrupts received|Interrupt received/g),
      ]).toEqual([1, false, ['Interrupt received']]);
    }

    project.write('terragrunt.hcl', '');
    const { exitCode, stderr } = await project.run([...hidden, 'plan'], { env });
    expect([exitCode, stderr.match(/^tfauth:.*/gm)]).toEqual([0, null]);
  },
);

test('under nohup, a hang-up changes nothing', async ({ lab }) => {
  const project = await bare(lab, STEPS);
  const run = project.run(['sh', '-c', `trap '' HUP; exec tfauth ${APPLY} > nohup.out 2>&1`]);
  await run.until(project.gate().isReached);
  toGroup(run, 'SIGHUP');
  await sleep(300);
  project.gate().open();
  expect((await run).exitCode).toBe(0);
});

test('under nohup, tfauth can still be interrupted after a hang-up', async ({ lab }) => {
  const project = await bare(lab, STEPS);
  const run = project.run(['sh', '-c', `trap '' HUP; exec tfauth ${APPLY} > nohup.out 2>&1`]);
  await run.until(project.gate().isReached);
  toGroup(run, 'SIGHUP');
  await sleep(300);
  run.child.kill('SIGINT');
  expect((await run).exitCode).toBe(1);
  expect(project.read('nohup.out')).toContain('Interrupt received');
});

test.for(['current', 'tofu'] as const)('Ctrl-C at the approval prompt of %s', async (toolset, { lab }) => {
  const project = await wrapped(lab, { toolset });
  for (const program of [project.terraform, project.tfauth]) {
    const run = program('apply', { terminal: true });
    await run.until('Enter a value');
    run.write('\x03');
    const { exitCode, output } = await run;
    expect([exitCode, traces(project)]).toEqual([1, []]);
    // Terraform's prompt and its main loop race to report it.
    expect(output).toMatch(/approval: interrupted|Interrupt received/);
    expect(output).not.toContain('Two interrupts');
  }
  expect(project.gate().isReached()).toBe(false);
});

const READ_TOKEN = {
  'versions.tf': requiring('kubernetes', 'external'),
  'token.sh': `[ -e hold ] && exec gate read; echo "{\\"token\\": \\"$TF_VAR_token\\"}"`,
  'token.tf': 'data "external" "auth" {\n  program = ["sh", "token.sh"]\n}\n',
  'token_override.tf': 'provider "kubernetes" {\n  token = data.external.auth.result.token\n}\n',
};

/** Sends each signal once a run has come to some point, and checks what is left. */
async function stopAt(project: Project, line: string, reach: (run: Run) => Promise<unknown>, exitCode = 1) {
  const outputs: string[] = [];
  for (const signal of SIGNALS) {
    const run = project.tfauth(line, { interactive: true });
    const afterwards = await reach(run);
    toProcess(run, signal);
    if (typeof afterwards === 'function') await afterwards();
    const result = await run;
    expect([result.exitCode, traces(project)], signal).toEqual([exitCode, []]);
    expect(result.output).not.toContain('k8s-aws-v1');
    outputs.push(result.output);
  }
  return outputs;
}

const atGate = (project: Project, name?: string) => (run: Run) => {
  project.gate(name).close();
  return run.until(project.gate(name).isReached);
};

test('each signal, while preparing against a cloud that hangs', async ({ lab }) => {
  const aws = await lab.aws();
  const role = aws.addRole('deploy');
  const project = await bare(lab, STEPS, {
    env: { ...aws.env, ...aws.addUser('ci').env },
    files: {
      '.tfauth.yaml': `clusters: [{cloud: eks, name: prod, region: eu-west-1, roleArn: "${role.arn}", tokenEnv: TOKEN}]`,
    },
  });
  const outputs = await stopAt(project, APPLY, (run) => {
    let isAsked = false;
    aws.fail('hang', { times: 1, when: () => (isAsked = true) });
    return run.until(() => isAsked);
  });
  expect(outputs).toEqual(['', '', '']);
});

test('each signal, in a forced refresh, a plan and an apply', async ({ lab }) => {
  const project = await wrapped(lab, { files: READ_TOKEN });
  await stopAt(project, APPLY, atGate(project));
  expect(await project.state()).toContain('terraform_data.first');

  project.write('hold', '');
  for (const output of await stopAt(project, `--refresh-auth always ${APPLY}`, atGate(project, 'read'))) {
    expect(output).toBe('tfauth: refreshing data.external.auth\n');
  }
  await stopAt(project, 'plan -out=tfplan', atGate(project, 'read'));
  expect(await project.state()).toEqual(
    expect.arrayContaining(['terraform_data.first', 'terraform_data.slow']),
  );
});

test('a forced refresh leaves a piped variables file for the command itself', async ({ lab }) => {
  const project = await wrapped(lab, { files: READ_TOKEN, env: { TF_VAR_step: 'false' } });
  const line = `tfauth --refresh-auth always ${APPLY} -var-file=<(echo 'step = "true"')`;
  expect((await succeed(shell(project, line))).stderr).toContain('cannot be read a second time');
});

test('each signal, between two attempts', async ({ lab }) => {
  const cluster = await lab.cluster();
  const project = await wrapped(lab, {
    env: { ...cluster.env, TF_VAR_token: 'refused' },
    files: { ...READ_TOKEN, 'main.tf': configMap('refused') },
  });
  const outputs = await stopAt(project, `--no-live --retries 100 ${APPLY}`, (run) =>
    run.until(() => run.output().includes('Unauthorized') && childrenOf(run).length === 0),
  );
  for (const output of outputs) expect(output).not.toContain('giving up');

  // Left alone it does go on, also when its errors share a pipe with stdout.
  const { stdout } = await shell(project, `tfauth --no-live --retries 1 ${APPLY} -no-color 2>&1`);
  expect(stdout).toMatch(/Creating.*Error: Unauthorized.*retry 1 of 1.*Creating.*giving up/s);
});

test('each signal, while cleaning up', async ({ lab }) => {
  // Terraform waits for it before it starts a provider, and so while the override is there.
  const project = await wrapped(lab, {
    files: { 'pause.tf': 'variable "pause" {}' },
    env: { TF_VAR_step: 'true' },
  });
  const lock = project.path('.tfauth-runs/lock');
  const reach = async (run: Run) => {
    await run.until('Enter a value');
    // Another run seems to be changing the leases, so this one has to wait.
    mkdirSync(lock);
    run.write('no\n');
    await run.until(() => run.output().includes('Apply complete') && childrenOf(run).length === 0);
    return () => sleep(200).then(() => existsSync(lock) && rmdirSync(lock));
  };
  await stopAt(project, `${APPLY} -replace=terraform_data.slow`, reach, 0);
  await succeed(project.terraform('plan -detailed-exitcode -var pause=no'));
});
