import { existsSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { ownerPid } from '../../../src/base/process/id.ts';
import { type Project, type Run, succeed, test } from '../../lab/index.ts';
import { summaryOf, tracesIn, VERSIONS } from './versions.ts';

const OUTPUT = 'output "text" {\n  value = "é\\t<&>"\n}';
const UNIT = { 'terragrunt.hcl': '', 'main.tf': OUTPUT };

/** Which program made a plan, in its own words, and whether tfauth guarded it. */
async function planned(project: Project, options: string, flags = '', env = {}) {
  const { output } = await succeed(project.tfauth(`--report run.json ${options} plan ${flags}`, { env }));
  const isGuarded = JSON.parse(project.read('run.json')).units.length === 1;
  return `${/to the (\w+) ?(?:\n.*)?state/.exec(output)?.[1] ?? output}${isGuarded ? '' : ', unguarded'}`;
}

describe.each(VERSIONS)('Terragrunt $version', ({ version, set, all, flag }) => {
  test("the user's choice of terraform or tofu is kept", async ({ lab }) => {
    const project = await lab.project({ files: UNIT, programs: [set, 'tofu'] });
    const terraform = join(await lab.install('terraform'), 'bin', 'terraform');

    expect(await planned(project, '')).toBe('OpenTofu');
    expect(await planned(project, '', `--terragrunt-tfpath ${terraform}`)).toBe('Terraform');
    expect(await planned(project, '', '', { TERRAGRUNT_TFPATH: terraform })).toBe('Terraform');
    project.write('terragrunt.hcl', 'terraform_binary = "terraform"');
    expect(await planned(project, '')).toBe('Terraform');
    expect(await planned(project, '--binary tofu')).toBe('OpenTofu');
  });

  test('a terraform_binary that is a path is guarded, and is called just as without tfauth', async ({
    lab,
  }) => {
    const files = {
      'root.hcl': `terraform_binary = "\${get_parent_terragrunt_dir()}/bin/\${get_env("PIN")}"`,
      'computed/terragrunt.hcl': 'include {\n  path = find_in_parent_folders("root.hcl")\n}',
      'computed/main.tf': '',
      'default/terragrunt.hcl': '',
      'default/main.tf': '',
    };
    const project = await lab.project({ files, programs: [set], env: { PIN: 'pinned' } });
    // The real ones would not say by which path they were called.
    for (const path of ['bin/pinned', join(project.bin, 'terraform')])
      project.write(path, NAMED_TERRAFORM, 0o755);
    const callers = async (run: Run) => (await succeed(run)).output.match(/\w+ plans \w+/g)?.sort();
    const guarded = () =>
      JSON.parse(project.read('run.json')).units.map(({ path }: { path: string }) => path);
    const tfauth = `--strict --report ${project.path('run.json')}`;

    const plain = await callers(project.terragrunt(`${all} plan`));
    expect(plain).toEqual([
      `${version === '1.0' ? 'terraform' : 'pinned'} plans computed`,
      'terraform plans default',
    ]);
    expect(await callers(project.tfauth(`${tfauth} run-all plan`))).toEqual(plain);
    expect(guarded()).toEqual(['computed', 'default']);

    expect(await callers(project.tfauth(`${tfauth} plan`, { cwd: 'computed' }))).toEqual([
      'pinned plans computed',
    ]);
    expect(guarded()).toEqual(['.']);
  });

  test('Terraform gets one interrupt, although Terragrunt repeats it', async ({ lab }) => {
    async function interrupt(program: 'terragrunt' | 'tfauth', to: 'process' | 'group') {
      const project = await lab.project({ files: UNIT, programs: [set] });
      // The real one would stop before Terragrunt could repeat the interrupt.
      project.write(join(project.bin, 'terraform'), PATIENT_TERRAFORM, 0o755);
      const signals = join(project.home, 'signals');
      const run = project[program](`apply -auto-approve ${flag('log-level')} debug`);
      await run.until(() => existsSync(signals));

      process.kill(Number(run.child.pid) * (to === 'group' ? -1 : 1), 'SIGINT');
      await run.until(() => project.read(signals) !== '');
      const wasPrompt = !REPEATED.test(run.output());
      await run.until(REPEATED);
      project.write(join(project.home, 'done'), '');
      return { ...(await run), wasPrompt, signals: project.read(signals).trim().split('\n') };
    }

    const [plain, ...wrapped] = await Promise.all([
      interrupt('terragrunt', 'group'),
      interrupt('tfauth', 'group'),
      interrupt('tfauth', 'process'),
    ]);

    expect(plain.signals).toEqual(['SIGINT', 'SIGINT']);
    for (const result of wrapped) {
      expect(result).toMatchObject({ signals: ['SIGINT'], wasPrompt: true, exitCode: 1 });
      expect(summaryOf(result.stderr)).toEqual(['summary of 1 unit:', '. failed: it was interrupted']);
    }
  });
});

const NAMED_TERRAFORM = `#!/bin/sh
case $1 in
  *version) echo 'Terraform v1.15.5' ;;
  plan) echo "$(basename "$0") plans $(basename "\${PWD%%/.terragrunt-cache*}")" ;;
esac
`;
const REPEATED = /Forward signal|signal is forwarded/;
const PATIENT_TERRAFORM = `#!/usr/bin/env node
const fs = require('node:fs');
const { HOME } = process.env;
if (process.argv[2] === 'apply') {
  process.on('SIGINT', (name) => fs.appendFileSync(HOME + '/signals', name + '\\n'));
  fs.writeFileSync(HOME + '/signals', '');
  setInterval(() => fs.existsSync(HOME + '/done') && setTimeout(() => process.exit(1), 1000), 100);
} else console.log('Terraform v1.15.5');
`;

test('the version call and output -json come back byte for byte, without Node', async ({ lab }) => {
  const project = await lab.project({ files: UNIT, programs: ['terragrunt'] });
  await succeed(project.terragrunt('apply -auto-approve'));
  const calls = 'terraform -version; terraform output -json; command -v terraform >&2';
  const inUnit = ['exec', '--in-download-dir', '--', 'sh', '-c', `TFAUTH_NODE=/bin/false; ${calls}`];

  const plain = await succeed(project.terragrunt(inUnit));
  const wrapped = await succeed(project.tfauth(inUnit));

  expect(wrapped.stderr).toContain(join(project.tmp, 'tfauth-'));
  expect(plain.stdout).toMatch(/^Terraform v1.*"value": "é/s);
  expect(wrapped.stdout).toBe(plain.stdout);
});

test.for(['terragrunt-0.85', 'terragrunt'] as const)(
  'stack run guards each unit, on %s',
  async (set, { lab }) => {
    const stack = ['a', 'b'].map((name) => `unit "${name}" {\n  source = "../unit"\n  path = "${name}"\n}\n`);
    const files = {
      'unit/terragrunt.hcl': '',
      'unit/main.tf': OUTPUT,
      'live/terragrunt.stack.hcl': stack.join(''),
    };
    const project = await lab.project({ files, programs: [set] });

    const { stderr } = await succeed(project.tfauth('--report run.json stack run plan --working-dir live'));

    expect(JSON.parse(project.read('run.json')).units).toMatchObject([
      { path: 'live/.terragrunt-stack/a' },
      { path: 'live/.terragrunt-stack/b' },
    ]);
    expect(stderr).not.toContain('tfauth:');
  },
);

test('a terraform_binary that tfauth cannot follow is kept, and said to be unprotected', async ({ lab }) => {
  const terraform = join(await lab.install('terraform'), 'bin', 'terraform');
  const files = { ...UNIT, 'other.hcl': `terraform_binary = "${terraform}"` };
  const project = await lab.project({ files, programs: ['terragrunt'], env: { TG_CONFIG: 'other.hcl' } });

  expect((await succeed(project.tfauth('plan'))).stderr).toContain(
    'terraform_binary in other.hcl may be a path',
  );
  expect(await project.tfauth('--strict plan')).toMatchObject({ exitCode: 1, stdout: '' });
  expect(await planned(project, `--strict --binary ${terraform}`)).toBe('Terraform');
});

test('a full disk costs only the protection', async ({ lab }) => {
  const project = await lab.project({ files: UNIT, programs: ['terragrunt-0.85'] });
  // No file can grow at all.
  const onFullDisk = (line: string) =>
    project.run(['sh', '-c', `ulimit -f 0; exec tfauth ${line} -lock=false`]);

  const { stdout, stderr } = await succeed(onFullDisk('plan'));
  expect(stdout).toContain('Changes to Outputs');
  expect(stderr.match(/^tfauth: .*/gm)).toEqual([
    expect.stringContaining('(EFBIG), so no unit is protected'),
  ]);
  expect(await onFullDisk('--strict plan')).toMatchObject({ exitCode: 1, stdout: '' });
  expect(tracesIn(project)).toEqual([]);
});

test('the summary names units that fail in init or in a hook', async ({ lab }) => {
  const hook = 'terraform {\nbefore_hook "check" {\ncommands = ["plan"]\nexecute = ["false"]\n}\n}';
  const files = {
    'hook/terragrunt.hcl': hook,
    'hook/main.tf': '',
    'init/terragrunt.hcl': '',
    'init/main.tf': 'module "gone" {\n  source = "./gone"\n}',
  };
  const project = await lab.project({ files, programs: ['terragrunt'] });

  expect(summaryOf((await project.tfauth('run-all plan')).stderr)).toEqual([
    'summary of 2 units:',
    'hook failed: Failed to execute "false"',
    'init failed: "Unreadable module directory" in init',
  ]);
});

test.for([
  ['tfauth under nohup', `trap '' HUP; exec tfauth apply -auto-approve >out 2>&1`, false],
  [
    'terragrunt under nohup',
    `trap '' HUP; TG_TF_PATH=tfauth exec terragrunt apply -auto-approve >out 2>&1`,
    false,
  ],
  ['tfauth in the foreground', 'exec tfauth apply -auto-approve', true],
] as const)('a hang-up stops a unit only outside nohup: %s', async ([, line, stops], { lab }) => {
  const main = `resource "terraform_data" "first" {
        provisioner "local-exec" {
          command = "gate"
        }
      }
      resource "terraform_data" "second" {
        depends_on = [terraform_data.first]
      }`;
  const project = await lab.project({ files: { ...UNIT, 'main.tf': main }, programs: ['terragrunt'] });
  const run = project.run(['sh', '-c', line]);
  await run.until(project.gate().isReached);

  process.kill(-Number(run.child.pid), 'SIGHUP');
  await sleep(300);
  project.gate().open();

  const { exitCode, output } = await run;
  expect([exitCode !== 0, (stops ? output : project.read('out')).includes('2 added')]).toEqual([
    stops,
    !stops,
  ]);
});

test('links, scripts and terraform_binary that lead back to tfauth do not loop', async ({ lab }) => {
  const project = await lab.project({ files: UNIT, programs: ['terragrunt'] });
  for (const name of ['terragrunt', 'terraform']) {
    project.write(join(project.bin, name), '#!/bin/sh\ntfauth "$@"\n', 0o755);
  }
  expect(await planned(project, '')).toBe('Terraform');

  project.write('terragrunt.hcl', 'terraform_binary = "tfauth"');
  expect(await planned(project, '')).toBe('Terraform');

  project.write('links/.keep', '');
  symlinkSync(join(project.bin, 'tfauth'), project.path('links/terragrunt'));
  const { output } = await succeed(project.run([project.path('links/terragrunt'), 'plan']));
  expect(output).toContain('STDOUT');
});

test('a unit that is killed leaves nothing in the cache', async ({ lab }) => {
  const env = {
    TF_VAR_host: 'https://127.0.0.1:1',
    TF_VAR_cluster_ca: '',
    TF_VAR_token: 'static',
    TF_VAR_name: 'gate',
  };
  // Terraform waits for it before it starts a provider, and so while the override is there.
  const files = { 'terragrunt.hcl': '', 'pause.tf': 'variable "pause" {}' };
  const project = await lab.project({
    fixture: 'terragrunt-retry/module',
    files,
    programs: ['terragrunt'],
    env,
  });
  const run = project.tfauth('apply -auto-approve -target=terraform_data.slow_step', { interactive: true });
  await run.until('var.pause');
  const lease = tracesIn(project).find((path) => /tfauth-runs\/[\da-f]{6}-/.test(path)) ?? '';

  process.kill(Number(ownerPid(basename(lease))), 'SIGKILL');
  run.child.stdin.end();

  expect(summaryOf((await run).stderr)).toEqual(['summary of 1 unit:', '. failed: it was killed']);
  expect(tracesIn(project)).toEqual([]);
});

test('where no shell hands on the environment untouched, Node stands in', async ({ lab }) => {
  const files = {
    'terragrunt.hcl': 'inputs = { a-b = "kept" }',
    'main.tf': 'variable "a-b" {}\noutput "o" { value = var.a-b }',
  };
  // bash complains of a locale that is not installed, and dash drops TF_VAR_a-b.
  const project = await lab.project({ files, programs: ['terragrunt'], env: { LC_ALL: 'xx_XX.UTF-8' } });

  const { output } = await succeed(project.tfauth('--report run.json plan'));

  expect(output).toContain('o = "kept"');
  expect(output).not.toContain('locale');
  expect(JSON.parse(project.read('run.json')).units).toHaveLength(1);
});
