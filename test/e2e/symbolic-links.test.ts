import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { type Lab, succeed, test } from '../lab/index.ts';
import { FIXTURES } from '../lab/paths.ts';
import { shell, traces, wrapped } from './wrapper/setup.ts';

const PROVIDER = readFileSync(join(FIXTURES, 'wrapper/provider.tf'), 'utf8');
const ROOT = `${PROVIDER}
variable "word" { default = "none" }
output "word" { value = var.word }
module "beside" {\nsource = "../m"\nhost = var.host\ntoken = var.token\n}
module "linked" {\nsource = "./linked"\nhost = var.host\ntoken = var.token\n}
`;

/** `current` leads to `stacks/prod`, so `..` is `stacks` for Terraform, and the top folder by the text. */
async function linked(lab: Lab) {
  const files = {
    'stacks/prod/main.tf': ROOT,
    'stacks/m/main.tf': PROVIDER,
    'library/main.tf': PROVIDER,
    'stacks/word.tfvars': 'word = "right"',
    'word.tfvars': 'word = "wrong"',
  };
  const project = await wrapped(lab, { fixture: {}, init: false, files, env: { TF_DATA_DIR: '../data' } });
  rmSync(project.path('versions.tf'));
  symlinkSync('stacks/prod', project.path('current'));
  symlinkSync('../../library', project.path('stacks/prod/linked'));
  await succeed(project.terraform('-chdir=current init'));
  return project;
}

const liveBlocks = ({ stderr }: { stderr: string }) => stderr.match(/: live, as/g)?.length;

test('paths through a symbolic link lead where they do for Terraform', async ({ lab }) => {
  const project = await linked(lab);
  const members = (file: string) => Object.keys(unzipSync(readFileSync(project.path(file)))).sort();
  await succeed(project.terraform('-chdir=current plan -var word=wrong -out=../../tfplan'));

  const plan = '-chdir=current plan -var-file=../word.tfvars -out=../tfplan';
  const planned = await succeed(project.tfauth(`--verbose --report current/../reports/run.json ${plan}`));
  expect(liveBlocks(planned)).toBe(3);
  expect(members('stacks/tfplan')).toEqual(members('tfplan'));
  expect(existsSync(project.path('stacks/reports/run.json'))).toBe(true);
  expect(existsSync(project.path('reports'))).toBe(false);

  for (const line of [
    'terraform -chdir=current apply -state=../state ../tfplan',
    'tfauth -chdir=current apply -state=../state ../tfplan',
    'tfauth -chdir=current/../prod apply -state=../state ../../current/../tfplan',
    'cd current && tfauth apply -state=../state ../tfplan',
  ]) {
    expect((await succeed(shell(project, line))).output, line).toContain('word = "right"');
    rmSync(project.path('stacks/state'));
  }
  expect(traces(project)).toEqual([]);

  for (const folder of ['current', 'current/../prod']) {
    const { providers } = JSON.parse(
      (await succeed(project.tfauth(`doctor --offline --json ${folder}`))).stdout,
    );
    expect(providers.map(({ file }) => file).sort()).toEqual([
      '../../library/main.tf',
      '../m/main.tf',
      'main.tf',
    ]);
  }

  // The listing reaches the root module through the link, and the shell's name for the folder is `path.cwd`.
  project.write(
    'stacks/prod/list.tf',
    'output "files" { value = fileset("${path.cwd}/..", "current/*.tf") }',
  );
  const [plain, guarded] = [
    await shell(project, 'cd current && terraform plan'),
    await shell(project, 'cd current && tfauth plan'),
  ];
  expect(plain.stdout).toContain('current/list.tf');
  expect(guarded.stderr).toMatch(/provider "kubernetes" \(main.tf:\d+\): the configuration lists/);
});

test("a Terragrunt unit that is reached through a link has the real folder's settings", async ({ lab }) => {
  const files = {
    'stacks/.tfauth.yaml': 'strict: true',
    'stacks/prod/terragrunt.hcl': '',
    'stacks/prod/main.tf': 'provider "kubernetes" {\ntoken = "k8s-aws-v1.fixed"\nusername = "admin"\n}',
  };
  const project = await lab.project({ files, programs: ['terragrunt'] });
  symlinkSync('stacks/prod', project.path('current'));
  for (const line of ['tfauth plan --working-dir current', 'cd current && tfauth plan']) {
    const { exitCode, output } = await shell(project, line);
    expect([exitCode, output], line).toEqual([1, expect.stringContaining('because --strict')]);
  }
});
