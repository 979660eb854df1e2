import { expect } from 'vitest';
import { succeed, test } from '../../lab/index.ts';

const OUTPUT = 'output "a" { value = 1 }\n';
const WITH_PROVIDER = 'resource "null_resource" "a" {}\n';
const ENCRYPTED = `terraform {
  encryption {
    method "unencrypted" "plain" {}
  }
}
${OUTPUT}`;

test('with both installed, tofu runs only what Terraform cannot', async ({ lab }) => {
  const files = {
    'ending/main.tofu': OUTPUT,
    'encrypted/main.tf': ENCRYPTED,
    'locked/main.tf': WITH_PROVIDER,
    'mixed/main.tf': `# encryption {\n${OUTPUT}`,
    'mixed/main.tofu': OUTPUT,
    'split/main.tf': 'output "a" { value = local.a }',
    'split/a.tofu': 'locals { a = 1 }',
  };
  const project = await lab.project({ files, programs: ['tofu'] });
  await succeed(project.run('tofu -chdir=locked init'));
  const programOf = async (line) =>
    /OpenTofu|Terraform/.exec((await succeed(project.tfauth(line))).stdout)[0];

  for (const folder of ['ending', 'encrypted', 'locked', 'split']) {
    expect((await project.terraform(`-chdir=${folder} plan`)).exitCode).toBe(1);
    expect(await programOf(`-chdir=${folder} plan`)).toBe('OpenTofu');
  }
  expect(await programOf('-chdir=mixed plan')).toBe('Terraform');
  expect(await programOf('-chdir=ending version')).toBe('Terraform');
  expect((await project.tfauth('--binary terraform -chdir=ending plan')).exitCode).toBe(1);
});

test("completion offers tfauth's own words, and the wrapped tool's for the rest", async ({ lab }) => {
  const files = { 'unit/terragrunt.hcl': '' };
  const project = await lab.project({ files, programs: ['terragrunt', 'shells'] });
  async function complete(line, cwd = '.') {
    const { stdout } = await succeed(project.tfauth('complete-line', { cwd, env: { COMP_LINE: line } }));
    return stdout.split('\n').filter(Boolean).sort();
  }

  expect(await complete('tfauth d')).toEqual(['destroy', 'doctor']);
  expect(await complete('tfauth --re')).toEqual(['--refresh-auth', '--replan', '--report', '--retries']);
  expect(await complete('tfauth --refresh-auth a')).toEqual(['always', 'auto']);
  expect(await complete('tfauth --retries 3 --strict workspace sel')).toEqual(['select']);
  expect(await complete('tfauth token ')).toEqual(['aks', 'eks', 'gke']);
  expect(await complete('tfauth doctor --f')).toEqual(['--fix']);
  expect(await complete('tfauth -chdir=unit doctor --s')).toEqual(['--suggest']);
  expect(await complete('tfauth doctor -va')).toEqual(['-var', '-var-file']);
  expect(await complete('A=1 tfauth --refresh-auth=n')).toEqual(['--refresh-auth=never']);
  expect(await complete('tfauth token eks --output ')).toEqual(['json', 'text']);
  expect(await complete('tfauth sca', 'unit')).toEqual(['scaffold']);
  expect(await complete('tfauth ru', 'unit')).toEqual(['run', 'run-all']);
  project.write('loop', '#!/bin/sh\nexec tfauth "$@"\n', 0o755);
  expect(await complete('tfauth --binary ./loop d')).toEqual(['doctor']);

  const fish = ['fish', '-c', 'tfauth completion fish | source; complete -C "tfauth --strict workspace sel"'];
  expect((await succeed(project.run(fish))).stdout).toBe('select\n');
  for (const shell of ['bash --norc', 'zsh -f']) {
    const run = project.run(shell, { terminal: true, env: { TERM: 'xterm' } });
    run.write(`eval "$(tfauth completion ${shell.split(' ')[0]})"; echo ready-$((1 + 1))\n`);
    await run.until('ready-2');
    run.write('tfauth --refresh-auth=ne\tworkspace sho\t\n');
    await run.until(/^default|no command|^tfauth: /m);
    expect(run.output()).toMatch(/^default/m);
    await run.stop();
  }
});
