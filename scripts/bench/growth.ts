import type { Lab } from '../../test/lab/lab.ts';
import { median, type Row, ratio } from './measure.ts';
import { repeated, usageOf, withStandIn } from './usage.ts';

const ROUNDS = 5;

const cluster = (name: string, alias = '', aws = '') => `
data "aws_eks_cluster" "${name}" {
  ${aws}
  name = "${name}"
}
data "aws_eks_cluster_auth" "${name}" {
  ${aws}
  name = "${name}"
}
locals {
  ${name}_host = data.aws_eks_cluster.${name}.endpoint
}
provider "kubernetes" {
  ${alias}
  host                   = local.${name}_host
  cluster_ca_certificate = base64decode(data.aws_eks_cluster.${name}.certificate_authority[0].data)
  token                  = data.aws_eks_cluster_auth.${name}.token
}
`;

export async function manyModules(lab: Lab): Promise<Row[]> {
  const project = (count: number) => {
    const records = Array.from({ length: count }, (_, at) => ({ Key: `m${at}`, Dir: `modules/m${at}` }));
    const listing = `locals {\n  manifests = fileset(path.module, "manifests/*.yaml")\n}\n`;
    const calls = records.map(({ Key, Dir }) => `module "${Key}" {\n  source = "./${Dir}"\n}\n`);
    return {
      'main.tf': `provider "aws" {\n  region = "eu-west-1"\n}\n${calls.join('')}`,
      '.terraform/modules/modules.json': JSON.stringify({ Modules: records }),
      ...Object.fromEntries(records.map(({ Key, Dir }) => [`${Dir}/main.tf`, cluster(Key) + listing])),
    };
  };
  return [await growth(lab, 'modules that each have a provider and a `fileset`', 300, project)];
}

export async function manyAliases(lab: Lab): Promise<Row[]> {
  const alias = (at: number) => `alias = "c${at}"`;
  const traced = (count: number) => ({
    'main.tf': repeated(
      count,
      (at) =>
        `provider "aws" {\n  ${alias(at)}\n  profile = "c${at}"\n}\n${cluster(`c${at}`, alias(at), `provider = aws.c${at}`)}`,
    ),
  });
  const given = (count: number) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, at) => [
        `c${at}.tf`,
        `variable "c${at}" {}\nprovider "kubernetes" {\n  ${alias(at)}\n  host = "https://127.0.0.1:1"\n  token = var.c${at}\n}\n`,
      ]),
    );
  return [
    await growth(lab, 'aliases in one file, each with its own aws provider', 180, traced),
    await growth(lab, 'aliases in a file each, with tokens in variables', 180, given),
  ];
}

/** Processor time, since it depends little on what else the machine is doing. */
async function growth(
  lab: Lab,
  what: string,
  count: number,
  files: (count: number) => Record<string, string>,
) {
  const prepare = async (blocks: number) => {
    return { blocks, project: await withStandIn(lab, files(blocks)), times: [] as number[] };
  };
  const [small, large] = [await prepare(count), await prepare(10 * count)];
  for (let round = 0; round < ROUNDS; round++) {
    for (const { blocks, project, times } of [small, large]) {
      const { stdout, stderr, milliseconds } = await usageOf(project, '--strict', 'plan');
      if (Number(stdout) !== blocks) throw new Error(`tfauth skipped its work:\n${stdout}${stderr}`);
      times.push(milliseconds);
    }
  }
  const work = `Processor time for ${large.blocks.toLocaleString('en')} ${what} / ${count}`;
  return ratio(work, median(large.times), median(small.times), 10);
}
