import { execFileSync } from 'node:child_process';
import { linkSync, readFileSync, symlinkSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { expect } from 'vitest';
import { type Project, repeats, succeed, test } from '../lab/index.ts';
import { APPLY_WITH_TFAUTH } from './closing-lines.ts';
import { configMap, shell, traces, wrapped } from './wrapper/setup.ts';

const membersOf = (project: Project, file: string) =>
  Object.keys(unzipSync(readFileSync(project.path(file)))).sort();

/** Long enough for Terraform to put it on a line of its own. */
const FIFO = 'f'.repeat(59);

const SCRIPTS = {
  'process substitution': '$tool plan -detailed-exitcode -out=>(cat >got); code=$?; wait $!; exit $code',
  'a named pipe, in TF_CLI_ARGS': `cat ${FIFO} >got & TF_CLI_ARGS_plan=-out=${FIFO} $tool plan 2>&1; wait`,
  'an open file': 'exec 3>open; rm open; $tool plan -out /dev/fd/3; cat /dev/fd/3 >got',
  'a symbolic link': '$tool plan -out=symbolic',
  'a hard link': '$tool plan -out=hard',
};

test.for(['current', ...repeats('tofu', 'older')] as const)(
  'a plan is an ordinary plan wherever it is written, and the output is the same: %s',
  async (toolset, { lab }) => {
    const project = await wrapped(lab, { toolset, files: { got: '' } });
    const plain = toolset === 'tofu' ? 'tofu' : 'terraform';
    execFileSync('mkfifo', [project.path(FIFO)]);
    symlinkSync('got', project.path('symbolic'));
    linkSync(project.path('got'), project.path('hard'));
    const outcome = async (tool: string, script: string) => {
      project.write('got', '');
      const { exitCode, stdout, stderr } = await shell(project, `tool=${tool}; ${script}`);
      const line = `${APPLY_WITH_TFAUTH}\n`;
      expect((stdout + stderr).endsWith(line), script).toBe(tool === 'tfauth');
      const streams = [stdout, stderr].map((text) => text.replace(line, ''));
      return { exitCode, streams, members: membersOf(project, 'got') };
    };

    for (const [name, script] of Object.entries(SCRIPTS))
      expect(await outcome('tfauth', script), name).toEqual(await outcome(plain, script));

    const { stdout } = await succeed(shell(project, 'set -o pipefail; tfauth plan -out=/dev/stdout | cat'));
    expect(stdout).toContain('Saved the plan to: /dev/stdout\n');
    expect(stdout).toContain('tfconfig/m-/main.tf');
    expect(stdout).not.toContain('tfauth');
    expect(traces(project)).toEqual([]);
  },
);

test('a pipe gets one plan, also when the command runs twice or fails', async ({ lab }) => {
  const failing =
    'output "o" {\nvalue = 1\nprecondition {\ncondition = var.step == ""\nerror_message = "No."\n}\n}';
  const project = await wrapped(lab, { files: { 'failing.tf': failing } });
  const planned = async (tool: string) => {
    const { exitCode, stderr } = await shell(
      project,
      `${tool} plan -out=>(cat >got); code=$?; wait $!; exit $code`,
    );
    const plans = readFileSync(project.path('got'), 'latin1').split('PK\x05\x06').length - 1;
    return {
      exitCode,
      plans,
      isRepeated: stderr.includes('rejected the override'),
      members: membersOf(project, 'got'),
    };
  };
  expect(await planned('tfauth')).toEqual({ ...(await planned('terraform')), exitCode: 1, plans: 1 });

  // The override repeats this error, so tfauth runs the command again without it.
  const broken = '= compact([terraform_data.first.input])[0]';
  project.write('provider.tf', project.read('provider.tf').replace('= var.token', broken));
  project.write('failing.tf', configMap('a'));
  expect(await planned('tfauth')).toMatchObject({ exitCode: 1, plans: 1, isRepeated: true });
});
