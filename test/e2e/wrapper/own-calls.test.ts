import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { parseInvocation } from '../../../src/terraform/command-line/arguments.ts';
import { findProgram } from '../../../src/terraform/process/binary.ts';
import { SignalRelay } from '../../../src/terraform/process/signals.ts';
import { Tool } from '../../../src/terraform/process/tool.ts';
import { evaluate } from '../../../src/terraform/query/console.ts';
import { type Project, test, until } from '../../lab/index.ts';
import { serve } from '../../lab/serve.ts';
import { bare, slowBackend } from './setup.ts';

const STATE = JSON.stringify({
  version: 4,
  serial: 7,
  lineage: 'pushed',
  outputs: { large: { type: 'string', value: 'x'.repeat(2_000_000) } },
  resources: [],
});

/** Terraform behind a script, for calls in the project's folder. */
function behind(project: Project, name: string, body: string) {
  project.write(`${project.bin}/${name}`, `#!/bin/sh\n${body}\n`, 0o755);
  const tool = new Tool(findProgram(name, project.env), new SignalRelay(), project.env);
  const call = (command: string, ...operands: string[]) => ({
    ...parseInvocation([`-chdir=${project.dir}`, 'plan'], {}),
    command,
    operands,
  });
  return { tool, call };
}

test.for([
  ['passes stdin on', 'terraform "$@"', [{ value: 2 }]],
  ['gives it an empty stdin', 'terraform "$@" </dev/null', [undefined]],
  [
    'gives it a stdin that never ends',
    '[ -p "$0.in" ] || /usr/bin/mkfifo "$0.in"; terraform "$@" <>"$0.in"',
    [undefined],
  ],
] as const)(
  'own calls end, and write the state, behind a wrapper that %s',
  async ([, body, sum], { lab }) => {
    const backend = await slowBackend(lab);
    const project = await bare(lab, backend.configuration, { init: true });
    const { tool, call } = behind(project, 'wrapper', body);
    expect(await evaluate(tool, call('plan'), ['1 + 1'])).toEqual(sum);
    expect(backend.isLocked).toBe(false);

    tool.relay.interrupt();
    const push = tool.capture(call('state push', '-'), { input: STATE, timeout: 1, evenIfStopped: true });
    await until(() => backend.isSaving);
    await sleep(300);
    backend.accept();
    expect((await push).exitCode).toBe(0);
    expect([JSON.parse(backend.state).outputs.large.value.length, backend.isLocked]).toEqual([
      2_000_000,
      false,
    ]);
  },
);

test('a limit ends a call that heeds no signal, behind a wrapper', async ({ lab }) => {
  let hangs = false;
  const backend = await serve(() => (hangs ? new Promise(() => {}) : { status: 404, body: '' }));
  lab.defer(backend.close);
  const main = `terraform {\n  backend "http" {\n    address = "${backend.url}"\n  }\n}\n`;
  const project = await bare(lab, main, { init: true });
  hangs = true;
  const { tool, call } = behind(
    project,
    'wrapper',
    `terraform "$@" & echo $! >'${project.path('pid')}'; wait`,
  );
  expect((await tool.capture(call('state pull'), { timeout: 2000 })).exitCode).toBe(143);
  await until(async () => !/^[^Z]/.test((await project.run(`ps -o stat= -p ${project.read('pid')}`)).stdout));
});
