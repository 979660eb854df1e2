import { expect } from 'vitest';
import { succeed, test } from '../lab/index.ts';

const failuresOf = ({ stdout }) => JSON.parse(stdout).failures.map(({ cause, unit }) => `${unit} ${cause}`);

test('explain reads a file, a pipe and what PowerShell saves, with no Terraform at hand', async ({ lab }) => {
  const project = await lab.project({ fixture: 'logs' });
  project.env.PATH = project.bin;
  const log = project.read('terragrunt-1.0.log');
  project.write('windows.log', Buffer.from(`\ufeff${log.replaceAll('\n', '\r\n')}`, 'utf16le'));

  const fromFile = failuresOf(await succeed(project.tfauth('explain terragrunt-1.0.log --json')));

  expect(new Set(fromFile)).toEqual(new Set(['app kubernetes-unauthorized', 'db kubernetes-forbidden']));
  expect(failuresOf(await succeed(project.tfauth('explain --json', { input: log })))).toEqual(fromFile);
  expect(failuresOf(await succeed(project.tfauth('explain --json windows.log')))).toEqual(fromFile);
});

test('explain prints one block for each cause, coloured only at a terminal', async ({ lab }) => {
  const project = await lab.project({ fixture: 'logs' });
  const command = 'explain terraform-1.15-colour.log';

  const piped = await succeed(project.tfauth(command));
  const shown = await succeed(project.tfauth(command, { terminal: true }));

  expect(piped.stdout.match(/\([a-z-]+\)$/gm)).toEqual([
    '(kubernetes-unauthorized)',
    '(kubernetes-forbidden)',
    '(other)',
  ]);
  expect(piped.stdout).not.toContain('\x1b');
  expect(shown.stdout).toContain('\x1b[1m');
  expect(shown.output.replaceAll('\r', '')).toBe(piped.stdout);
});

test('explain exits 0 for a log with no error, and 1 for one that it cannot read', async ({ lab }) => {
  const project = await lab.project();

  expect((await succeed(project.tfauth('explain', { input: 'Apply complete!\n' }))).stdout).toContain(
    'No errors found',
  );
  expect(await project.tfauth('explain missing.log')).toMatchObject({
    exitCode: 1,
    stderr: 'tfauth: cannot read "missing.log": there is no such file\n',
  });
});
