import { createHash } from 'node:crypto';
import { expect } from 'vitest';
import { SHORT_LIFETIME, succeed, test } from '../../lab/index.ts';
import { APPLY, bare, configMap, shell, traces, wrapped } from './setup.ts';

const OUTPUT = 'output "o" { value = 1 }';
/** Under `-target`, a warning on stdout and then an error on stderr. */
const FAILS = `
variable "n" { default = "none" }
resource "terraform_data" "bad" { input = tonumber(var.n) }`;

test.for(['current', 'tofu'] as const)(
  'a terminal shows what %s shows, at its width',
  async (toolset, { lab }) => {
    const project = await bare(lab, OUTPUT, { toolset });
    const atTerminal = async (program: string) => {
      const run = project.run(['sh', '-c', `stty cols 150; exec ${program} apply`], { terminal: true });
      await run.until('Enter a value');
      run.write('no\n');
      const { exitCode, stdout } = await run;
      return { exitCode, stdout };
    };
    const ours = await atTerminal('tfauth');
    expect(ours).toEqual(await atTerminal(toolset === 'tofu' ? 'tofu' : 'terraform'));
    expect(ours.stdout).toMatch(/You can apply this plan.*any real infrastructure/);
    expect(ours.stdout).toContain('\x1b[1m');
  },
);

test('2>&1 keeps the order of the two streams, in a pipe and in a file', async ({ lab }) => {
  const project = await bare(lab, FAILS);
  const alternate =
    'for n in $(awk "BEGIN { while (n++ < 500) print n }"); do echo out $n; echo err $n >&2; done';
  project.write('alternate', `#!/bin/sh\n${alternate}\n`, 0o755);

  for (const [plain, ours] of [
    ['terraform plan -target=terraform_data.bad', 'tfauth plan -target=terraform_data.bad'],
    ['./alternate', 'tfauth --binary ./alternate plan'],
  ]) {
    const expected = (await shell(project, `${plain} 2>&1 | cat`)).stdout;
    expect(expected).toMatch(/Warning.*Error|out 500\nerr 500/s);
    expect((await shell(project, `${ours} 2>&1 | cat`)).stdout).toBe(expected);
    await shell(project, `${ours} > log 2>&1`);
    expect(project.read('log')).toBe(expected);
  }
});

test('stdout may be a file, and a log may go to /dev/stderr', async ({ lab }) => {
  const project = await bare(lab, OUTPUT);
  await succeed(
    shell(project, 'terraform plan > plain; TF_LOG=info TF_LOG_PATH=/dev/stderr tfauth plan > ours 2> log'),
  );
  expect(project.read('ours')).toBe(project.read('plain'));
  expect(project.read('log')).toMatch(/\[INFO\] +Terraform version/);
  expect(project.read('log')).not.toContain('Error opening log file');
});

test.for(['current', 'tofu'] as const)('%s finishes when its readers have gone', async (toolset, { lab }) => {
  const project = await wrapped(lab, { toolset, env: { TFAUTH_LOG: 'verbose' } });
  const gate = project.gate();
  const abandon = async (run: ReturnType<typeof project.run>) => {
    await run.until(gate.isReached);
    for (const stream of [run.child.stdout, run.child.stderr]) stream.destroy();
    gate.open();
    return await run.finally(gate.close);
  };

  expect((await abandon(project.tfauth(APPLY))).exitCode).toBe(0);
  expect(await project.state()).toEqual(['terraform_data.first', 'terraform_data.slow']);
  await succeed(shell(project, 'tfauth destroy -auto-approve >&- 2>&-'));
  expect(await project.state()).toEqual([]);
  expect(traces(project)).toEqual([]);

  expect((await abandon(project.terraform(APPLY))).signal).toBe('SIGPIPE');
});

test('a reader that stalls does not stall the broker', async ({ lab }) => {
  const eks = await lab.eks();
  // The provisioner asks as a provider would, while its own output has filled every pipe.
  const flood = `awk 'BEGIN { while (n++ < 1500) printf "%01000d\\n", n }' &`;
  const ask =
    'sleep 1; TFAUTH_ORIGINAL_TOKEN=$TF_VAR_token tfauth credential > answer 2> complaint; gate; wait';
  const project = await wrapped(lab, {
    env: { ...eks.env, TF_VAR_token: await eks.token(), TF_VAR_step: `${flood} ${ask}` },
    files: { 'map.tf': configMap('after', 'terraform_data.slow') },
  });

  const run = project.tfauth(`--token-lifetime ${SHORT_LIFETIME} ${APPLY}`);
  run.child.stdout.pause();
  await run.until(project.gate().isReached);
  expect(run.output()).not.toContain('0001500');
  expect(await eks.statusFor(JSON.parse(project.read('answer')).status.token)).toBe(200);
  expect(project.read('complaint')).toBe('');
  run.child.stdout.resume();
  project.gate().open();

  const lines = (await succeed(run)).output.match(/\d{1000}/g) ?? [];
  expect(lines.map(Number)).toEqual(Array.from({ length: 1500 }, (_, index) => index + 1));
});

test('bulk output is neither lost nor reordered', async ({ lab }) => {
  const project = await bare(lab, '');
  const numbered = Array.from({ length: 400_000 }, (_, index) => `é ${index}\n`).join('');
  const bulk = Buffer.concat([
    Buffer.from(`${numbered}Error: one that is held back\n${numbered}${'x'.repeat(10_000_000)}\n`),
    Buffer.from([0xff, 0x00, 0xfe]),
  ]);
  project.write('bulk', bulk);
  project.write('prints', '#!/bin/sh\ncat bulk & cat bulk >&2; wait; exit 7\n', 0o755);

  const late = (name: string) => `>(sleep 1; cat > ${name})`;
  const { exitCode } = await shell(
    project,
    `exec 3>&1; tfauth --binary ./prints plan > ${late('out')} 2> ${late('err')}`,
  );
  expect(exitCode).toBe(7);
  const digest = (text: string) => createHash('sha256').update(text).digest('hex');
  for (const name of ['out', 'err'])
    expect(digest(project.read(name)), name).toBe(digest(project.read('bulk')));
});
