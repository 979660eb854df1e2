import { mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { splitVariable } from '../../../src/terraform/command-line/arguments.ts';
import { succeed, test } from '../../lab/index.ts';
import { TFAUTH } from '../../lab/paths.ts';
import type { Result } from '../../lab/project/run.ts';
import { bare, configMap, shell, traces, wrapped } from './setup.ts';

const VARIABLES = `
variable "a-b" { default = "unset" }
variable "x" { default = "unset" }
output "seen" { value = "\${var.a-b} \${var.x}" }
`;
const seen = ({ exitCode, stdout, stderr }: Result) => ({ exitCode, stdout, stderr });

test.for(['current', 'tofu'] as const)('output and exit codes are those of %s', async (toolset, { lab }) => {
  const project = await bare(lab, VARIABLES, {
    toolset,
    files: { 'other dir/main.tf': 'output "o" { value = 1 }' },
  });
  const cases = [
    ['plan -detailed-exitcode', { 'TF_VAR_a-b': 'dashed' }, 2, 'dashed unset'],
    [
      'plan -var x=line',
      { TF_CLI_ARGS: '-no-color', TF_CLI_ARGS_plan: `-var 'a-b=two words'` },
      0,
      'two words line',
    ],
    ['plan', { TF_CLI_ARGS: `-var 'x=` }, 1, ''],
    [`'-chdir=other dir' plan -no-color`, {}, 0, '+ o = 1'],
    ['plan -var nope=1', {}, 1, 'undeclared variable'],
    ['plan -nope', {}, 1, '-nope'],
    ['apply', {}, 1, 'EOF'],
    ['apply -help', {}, 0, 'Usage'],
    ['version -json', {}, 0, 'terraform_version'],
    ['nonsense', {}, 1, 'no command named'],
  ] as const;
  for (const [line, env, exitCode, text] of cases) {
    const ours = await project.tfauth(line, { env });
    expect(seen(ours), line).toEqual(seen(await project.terraform(line, { env })));
    expect([ours.exitCode, ours.output], line).toEqual([exitCode, expect.stringContaining(text)]);
  }

  const json = await project.tfauth('plan -json');
  const timeless = ({ stdout }: Result) => stdout.replace(/"@timestamp":"[^"]*"/g, '');
  expect(timeless(json)).toBe(timeless(await project.terraform('plan -json')));
  expect([json.exitCode, json.stderr]).toEqual([0, '']);
  expect((await project.tfauth('console', { input: '6 * 7' })).stdout).toBe('42\n');
  expect((await project.tfauth('apply', { input: 'yes\n' })).output).toContain('Apply complete!');
});

test.for(['current', 'tofu'] as const)('TF_CLI_ARGS is split as %s splits it', async (toolset, { lab }) => {
  const project = await bare(lab, 'variable "x" {}\noutput "x" { value = base64encode(var.x) }', { toolset });
  for (const text of [String.raw`-var="x=a\qb\tc\"d"'\e'\ f$'g'`, '-var=x=$(a b)`c d`#e;f']) {
    const value = splitVariable(text)?.[0]?.slice('-var=x='.length);
    const { stdout } = await project.terraform('plan -no-color', { env: { TF_CLI_ARGS: text } });
    expect(atob(/x = "(.*)"/.exec(stdout)?.[1] ?? '')).toBe(value);
  }
});

test('a variables file on an inherited descriptor reaches Terraform', async ({ lab }) => {
  const project = await bare(lab, VARIABLES);
  const { output } = await shell(
    project,
    `tfauth plan -var-file=<(echo 'x = "bash"') -var-file=/dev/fd/11 11< <(echo 'a-b = "zsh"')`,
  );
  expect(output).toContain('"zsh bash"');
});

test("tfauth's own failures exit 1 and name the remedy", async ({ lab }) => {
  const project = await bare(lab, VARIABLES);
  const cases = [
    ['plan', { PATH: project.bin }, /cannot find terraform or tofu on the PATH\. Install Terraform/],
    ['--binary ./main.tf plan', {}, /main\.tf is not a program/],
    ['--stirct plan', {}, /unknown option --stirct\. Did you mean --strict\?/],
    ['--retries many plan -detailed-exitcode', {}, /--retries is "many", but must be a whole number/],
    ['--verbose --quiet plan', {}, /cannot be used with/],
    ['--report plan', {}, /no command follows --report plan/],
    ['plan', { TFAUTH_LIVE: 'maybe' }, /TFAUTH_LIVE is "maybe"/],
  ] as const;
  for (const [line, env, message] of cases) {
    const result = await project.tfauth(line, { env });
    expect(seen(result), line).toEqual({ exitCode: 1, stdout: '', stderr: expect.stringMatching(message) });
    expect(result.stderr).toMatch(/^(tfauth: .*\n)+$/);
  }

  const late = await project.tfauth('plan --strict');
  expect(late.output).toContain('flag provided but not defined: -strict');
  expect(late.stderr).toMatch(/tfauth: if --strict was meant for tfauth, put it before the command\.\n$/);

  const { stdout } = await project.tfauth('--quiet --version');
  expect(stdout.replace(/tfauth \d+\.\d+\.\d+\n$/, '!')).toBe(
    `${(await project.terraform('--version')).stdout}!`,
  );
});

test.for(['plan', 'run-all plan'])(
  'a %s that cannot start replaces an earlier report',
  async (command, { lab }) => {
    const project = await lab.project({ files: { 'run.json': '{ "exitCode": 0 }' }, init: false });

    const { exitCode } = await project.tfauth(`--binary absent --report run.json ${command}`);

    expect(exitCode).toBe(1);
    expect(JSON.parse(project.read('run.json'))).toEqual({ version: 1, exitCode: 1, units: [] });
  },
);

test('a link, an alias or a script named terraform is guarded once, without recursion', async ({ lab }) => {
  const project = await wrapped(lab, {
    env: { TF_VAR_step: 'printf %s "$TFAUTH_ANCESTORS" | grep -q tfauth-runs', TFAUTH_LOG: 'verbose' },
  });
  const [linked, scripted] = [lab.folder(), join(project.home, 'bin')];
  symlinkSync(TFAUTH, join(linked, 'terraform'));
  mkdirSync(scripted);
  project.write(join(scripted, 'terraform'), '#!/bin/sh\nexec tfauth --retries 1 "$@"\n', 0o755);
  const apply = 'terraform apply -auto-approve -replace=terraform_data.slow';
  const first = (folder: string) => ({ env: { PATH: `${folder}${delimiter}${project.env.PATH}` } });

  for (const start of [
    () => project.run(apply, first(linked)),
    () => project.run(apply, first(scripted)),
    () => shell(project, `shopt -s expand_aliases; alias terraform=tfauth\n${apply}`),
  ]) {
    const { stderr } = await succeed(start());
    expect(stderr.match(/: live, as/g)).toHaveLength(1);
  }
  const { stdout } = await project.run('terraform --version', first(scripted));
  expect(stdout.match(/^(Terraform|tfauth) /gm)).toEqual(['Terraform ', 'tfauth ']);

  // A provisioner that repeats the command in the same folder is no loop.
  const step = 'terraform apply -auto-approve -state=inner -var step=true';
  await succeed(project.run(`${apply} -var 'step=${step}'`, first(scripted)));
  expect(project.read('inner')).toContain('"slow"');

  const alone = await project.run('terraform plan', {
    env: { PATH: [scripted, linked, project.bin].join(delimiter) },
  });
  expect([alone.exitCode, alone.stderr]).toEqual([1, expect.stringContaining('cannot find terraform')]);
  expect(traces(project)).toEqual([]);
});

test.for(['current', 'tofu'] as const)(
  'test and refresh get live credentials on %s',
  async (toolset, { lab }) => {
    const eks = await lab.eks();
    const project = await wrapped(lab, {
      toolset,
      env: { ...eks.env, TF_VAR_token: await eks.deadToken(), TF_VAR_step: 'true' },
      files: {
        'read.tf': 'data "kubernetes_all_namespaces" "all" {}',
        'main.tftest.hcl': 'run "creates" {}',
        'map.tf': configMap('tested'),
      },
    });
    const elsewhere = { cwd: project.home };

    expect((await project.terraform('test')).output).toContain('Unauthorized');
    eks.forgetRequests();
    expect((await project.tfauth([`-chdir=${project.dir}`, 'test'], elsewhere)).output).toContain(
      '1 passed, 0 failed',
    );
    await succeed(project.tfauth('refresh'));
    expect(eks.refusals()).toEqual([]);
    expect(traces(project)).toEqual([]);
  },
);

test('a byte that is not UTF-8 is never replaced in silence', async ({ lab }) => {
  const main = `variable "x" {}
resource "terraform_data" "echo" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "printf %s \\"$TF_VAR_x\\" | base64 >seen" }
}`;
  const project = await bare(lab, main);
  const seen = () => Buffer.from(project.read('seen'), 'base64').toString('hex');
  const run = (bytes: string, line: string) => succeed(shell(project, `TF_VAR_x=$'${bytes}' ${line}`));

  await run('\\xe9', 'terraform apply -auto-approve');
  expect(seen()).toBe('e9');

  const { stderr } = await run('\\xe9', "tfauth --quiet --strict apply -auto-approve -var $'x=secret\\xe9'");
  expect(stderr).toMatch(/^tfauth: TF_VAR_x, argument 6: not valid UTF-8.*iconv.*\n$/);
  expect(stderr).not.toContain('secret');

  expect((await run('\\xef\\xbf\\xbd', 'tfauth apply -auto-approve')).stderr).toBe('');
  expect(seen()).toBe('efbfbd');
});
