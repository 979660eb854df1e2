import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { procStat } from '../../../src/base/process/id.ts';
import { processTableSync } from '../../../src/base/process/table.ts';
import { test } from '../../lab/index.ts';
import type { Lab } from '../../lab/lab.ts';
import { until } from '../../lab/until.ts';
import { summaryOf, tracesIn } from './versions.ts';

const KUBERNETES = (name: string) => `variable "${name}" {}
provider "kubernetes" {
  host  = "https://127.0.0.1:1"
  token = var.${name}
}`;

/** Waits until three units run at once, and says what it was given, and by whom. */
const DESCRIBING_TERRAFORM = `#!/bin/bash
case $1 in
  *version) echo 'Terraform v1.15.5' ;;
  plan)
    touch "$HOME/started-$TF_VAR_unit"
    until [ -e "$HOME/started-a" -a -e "$HOME/started-b" -a -e "$HOME/started-c" ]; do sleep 0.1; done
    folder=\${PWD%%/.terragrunt-cache*}
    override=$(grep -oh 'var.token_.' ./*tfauth_override.tf | head -1)
    echo "seen: $TF_VAR_unit in \${folder##*/} with $override by $PPID"
    echo "stderr of $TF_VAR_unit" >&2
    exit "$TF_VAR_code" ;;
esac
`;

test('units that share the worker keep their own folder, environment, output and exit code', async ({
  lab,
}) => {
  // Node reads NODE_OPTIONS only as it starts.
  const ownNode = `terraform {
    extra_arguments "node" {
      commands = ["plan"]
      env_vars = { NODE_OPTIONS = "--no-deprecation" }
    }
  }`;
  const unit = (name: string, code: number, more = '') => ({
    [`${name}/terragrunt.hcl`]: `inputs = { unit = "${name}", code = ${code} }\n${more}`,
    [`${name}/main.tf`]: KUBERNETES(`token_${name}`),
  });
  const files = { ...unit('a', 0), ...unit('b', 7), ...unit('c', 0, ownNode) };
  const project = await lab.project({ files, programs: ['terragrunt'], env: { TG_PARALLELISM: '3' } });
  project.write(join(project.bin, 'terraform'), DESCRIBING_TERRAFORM, 0o755);

  const { output, stderr } = await project.tfauth('run --all plan');

  const seen = [...output.matchAll(/STDOUT \[(\w)\] \S+ seen: (.*) by (\d+)/g)].sort();
  expect(seen.map(([, logged, what]) => `${logged}: ${what}`).sort()).toEqual(
    ['a', 'b', 'c'].map((name) => `${name}: ${name} in ${name} with var.token_${name}`),
  );
  const parents = Object.fromEntries(seen.map(([, name, , parent]) => [name, parent]));
  expect([parents.a === parents.b, parents.a === parents.c]).toEqual([true, false]);
  expect(output).toMatch(/STDERR \[b\] \S+ stderr of b/);
  expect(summaryOf(stderr)).toEqual(['summary of 3 units:', 'b failed: exit code 7']);
  expect(tracesIn(project)).toEqual([]);
});

/** Stops at an interrupt only once it is let go, and then writes, which a closed pipe would not survive. */
const SAVING_TERRAFORM = `#!/bin/bash
case $1 in
  *version) echo 'Terraform v1.15.5' ;;
  apply)
    trap 'echo SIGINT >>"$HOME/signals"' INT
    echo $PPID >"$HOME/parent" && echo 'has begun'
    until [ -e "$HOME/done" ]; do sleep 0.1; done
    echo saving && echo saving >&2 && touch "$HOME/saved" ;;
esac
`;

async function startApply(lab: Lab) {
  const project = await lab.project({
    files: { 'terragrunt.hcl': '', 'main.tf': '' },
    programs: ['terragrunt'],
  });
  project.write(join(project.bin, 'terraform'), SAVING_TERRAFORM, 0o755);
  const has = (name: string) => () => existsSync(join(project.home, name));
  const run = project.tfauth('apply -auto-approve');
  await run.until('has begun');
  const worker = Number(project.read(join(project.home, 'parent')));
  const below = (top: number) => [...processTableSync().values()].filter(({ parent }) => parent === top);
  const terragrunt = below(Number(run.child.pid)).find(({ name }) => name === 'terragrunt');
  const pids = {
    worker,
    shim: Number(below(Number(terragrunt?.pid))[0]?.pid),
    tfauth: Number(run.child.pid),
  };
  return { project, run, has, pids };
}

test.for([
  ['shim', 'SIGINT\n'],
  ['worker', 'SIGINT\n'],
  ['tfauth', ''],
] as const)(
  'Terraform saves its state, and nothing stays, when the %s is killed',
  async ([victim, signals], { lab }) => {
    const { project, run, has, pids } = await startApply(lab);
    project.write(join(project.home, 'signals'), '');
    const received = () => project.read(join(project.home, 'signals'));

    process.kill(pids[victim], 'SIGKILL');
    await until(() => received() === signals);
    project.write(join(project.home, 'done'), '');
    await until(has('saved'));
    await until(() => Object.values(pids).every((pid) => (procStat(pid)?.state ?? 'Z') === 'Z'));

    expect((await run).exitCode).not.toBe(0);
    expect(received()).toBe(signals);
  },
);

test('the waiting shim is not named terraform, so no run waits for it to load an override', async ({
  lab,
}) => {
  const { project, run, pids } = await startApply(lab);

  const name = procStat(pids.shim)?.name;
  project.write(join(project.home, 'done'), '');

  expect([name, (await run).exitCode]).toEqual(['tfauth', 0]);
});

/** Waits until three units run at once. */
const WAITING_TERRAFORM = `#!/bin/bash
case $1 in
  *version) echo 'Terraform v1.15.5' ;;
  plan)
    touch "$HOME/started-$$"
    until set -- "$HOME"/started-* && [ $# = 3 ]; do sleep 0.1; done
    echo "run by $PPID" ;;
esac
`;

test('a worker takes no more units than it has descriptors for', async ({ lab }) => {
  const files = Object.fromEntries(
    ['a', 'b', 'c'].flatMap((name) => ['terragrunt.hcl', 'main.tf'].map((file) => [`${name}/${file}`, ''])),
  );
  const project = await lab.project({ files, programs: ['terragrunt'], env: { TG_PARALLELISM: '3' } });
  project.write(join(project.bin, 'terraform'), WAITING_TERRAFORM, 0o755);

  const { output, exitCode } = await project.run(['sh', '-c', 'ulimit -n 300 && exec tfauth run --all plan']);

  const parents = [...output.matchAll(/run by (\d+)/g)].map(([, parent]) => parent);
  expect([exitCode, parents.length, new Set(parents).size]).toEqual([0, 3, 2]);
});
