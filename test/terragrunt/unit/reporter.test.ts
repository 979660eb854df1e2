import { expect, test } from 'vitest';
import { unitReporter } from '../../../src/terragrunt/unit/reporter.ts';

const BOTH = 'tfauth: got over Unauthorized\ntfauth: no access\n';

test.each([
  ['plan', {}, 1, { stdout: BOTH, stderr: '' }],
  ['plan -json', {}, 0, { stdout: '', stderr: BOTH }],
  ['plan', { TF_CLI_ARGS_plan: '-json' }, 0, { stdout: '', stderr: BOTH }],
  ['plan -json', {}, 1, { stdout: '', stderr: 'tfauth: no access\n' }],
])('where the lines of "%s" with %o go when it exits %i', (line, env, exitCode, expected) => {
  const written = { stdout: '', stderr: '' };
  const sink = (name: keyof typeof written) => ({ write: (text: string) => (written[name] += text) });
  const output = unitReporter(
    'normal',
    { args: line.split(' '), env },
    { stdout: sink('stdout'), stderr: sink('stderr') },
  );

  output.reporter.note('got over Unauthorized');
  output.reporter.error('no access');
  output.end(exitCode);

  expect(written).toEqual(expected);
});
