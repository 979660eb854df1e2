import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readOptional } from '../../src/base/files/index.ts';
import { lineage, processTableSync } from '../../src/base/process/table.ts';
import type { Lab } from '../../test/lab/lab.ts';
import { succeed } from '../../test/lab/project/index.ts';
import type { Run } from '../../test/lab/project/run.ts';
import { earlier } from './baseline.ts';
import { AS_USERS_RUN_IT, medians, type Row, ratio } from './measure.ts';

const READ = 'data "kubernetes_namespace_v1" "default" {\n  metadata {\n    name = "default"\n  }\n}\n';

/** The token is a variable, which leaves Terraform the least work to hide tfauth's behind. */
const KUBERNETES = `variable "host" {}
variable "cluster_ca" {}
variable "token" {}
provider "kubernetes" {
  host = var.host
  cluster_ca_certificate = var.cluster_ca
  token = var.token
}
${READ}`;

const EKS = `variable "cluster_name" {}
data "aws_eks_cluster" "this" { name = var.cluster_name }
data "aws_eks_cluster_auth" "this" { name = var.cluster_name }
provider "kubernetes" {
  host = data.aws_eks_cluster.this.endpoint
  cluster_ca_certificate = base64decode(data.aws_eks_cluster.this.certificate_authority[0].data)
  token = data.aws_eks_cluster_auth.this.token
}
${READ}`;

/** It needs no provider, so no unit is quicker. */
const PLAIN = 'resource "terraform_data" "this" {\n  input = "value"\n}\n';

export function mixedUnits(lab: Lab): Promise<Row[]> {
  const modules = Array.from({ length: 30 }, (_, at) => (at % 3 === 0 ? KUBERNETES : PLAIN));
  return planAll(lab, '30 small units, a third with the kubernetes provider', 5, modules);
}

export function smallUnits(lab: Lab): Promise<Row[]> {
  return planAll(lab, '50 units with the kubernetes provider alone', 3, Array(50).fill(KUBERNETES));
}

export function eksUnits(lab: Lab): Promise<Row[]> {
  return planAll(lab, '50 units with the aws and kubernetes providers', 1, Array(50).fill(EKS));
}

async function planAll(lab: Lab, units: string, rounds: number, modules: string[]): Promise<Row[]> {
  const eks = await lab.eks();
  const project = await lab.project({
    files: stackOf(modules),
    env: { ...eks.env, ...AS_USERS_RUN_IT, TF_VAR_token: await eks.token(), TG_PARALLELISM: '4' },
    programs: ['terragrunt'],
  });
  await succeed(project.terragrunt('run --all init'));
  const { plain, guarded, before } = await medians(
    rounds,
    {
      plain: () => project.terragrunt('run --all plan'),
      guarded: () => project.tfauth('run --all plan'),
      ...earlier(project, 'run', '--all', 'plan'),
    },
    { warmUp: false },
  );
  return [ratio(`\`run --all plan\`, ${units} / plain Terragrunt`, guarded, plain, 1.15, before)];
}

const AT_ONCE = 100;
const MEMORY_GOAL = 500;
/** So many real Terraforms and providers need not fit in memory. This waits as `cat`, and only if it got an override. */
const WAITING_TERRAFORM = `#!/bin/sh
case $1 in
  *version) echo 'Terraform v1.15.5' ;;
  plan) grep -q credential ./*tfauth_override.tf &&
    echo 'data.kubernetes_namespace_v1.default: Reading...' && exec cat "$HOME/gate" ;;
esac
`;

export async function stackMemory(lab: Lab): Promise<Row[]> {
  const project = await lab.project({
    files: stackOf(Array(AT_ONCE).fill(KUBERNETES)),
    env: { TG_PARALLELISM: `${AT_ONCE}` },
    programs: ['terragrunt'],
  });
  project.write(join(project.bin, 'terraform'), WAITING_TERRAFORM, 0o755);
  const gate = join(project.home, 'gate');
  execFileSync('mkfifo', [gate]);
  const measure = async (run: Run) => {
    const family = () => {
      const table = processTableSync();
      return [...table.values()].filter(({ pid }) => lineage(pid, table).has(Number(run.child.pid)));
    };
    while (family().filter(({ name }) => name === 'cat').length < AT_ONCE) {
      if (run.child.exitCode !== null) throw new Error(`The units did not all start:\n${run.output()}`);
      await sleep(500);
    }
    await sleep(500);
    const own = family().filter(({ name }) => !['cat', 'terragrunt'].includes(name));
    const kibibytes = own.reduce((sum, { pid }) => sum + proportionalSize(pid), 0);
    writeFileSync(gate, '');
    await succeed(run);
    return { megabytes: Math.round(kibibytes * 0.001024), processes: own.length };
  };
  const { megabytes, processes } = await measure(project.tfauth('run --all plan'));
  const { before } = earlier(project, 'run', '--all', 'plan');
  return [
    {
      work: `tfauth's memory (PSS) with ${AT_ONCE} units running at once`,
      figure: `${megabytes} MB`,
      before: before && `${(await measure(before())).megabytes} MB`,
      goal: `${MEMORY_GOAL} MB`,
      isMet: megabytes <= MEMORY_GOAL,
      basis: `${processes} processes; a script stands in for Terraform`,
    },
  ];
}

function proportionalSize(pid: number): number {
  return Number(/^Pss:\s+(\d+)/m.exec(readOptional(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0);
}

function stackOf(modules: readonly string[]): Record<string, string> {
  const files = modules.flatMap((module, at) => [
    [`unit-${at}/terragrunt.hcl`, ''],
    [`unit-${at}/main.tf`, module],
  ]);
  return Object.fromEntries(files);
}
