import { expect, test } from 'vitest';
import { withTimeout } from '../../../src/base/timeout.ts';
import { gistOf, runExecPlugin } from '../../../src/diagnosis/evidence/exec-plugin.ts';

const never = new AbortController().signal;
const run = (exec, signal = never) => runExecPlugin(exec, {}, process.cwd(), signal);
const node = (script, ...args) => ({ command: process.execPath, args: ['-e', script, '--', ...args] });

test("a plugin's own message is shown, without the secrets that it was given", async () => {
  const failing = node(
    'console.error("bad", ...process.argv.slice(1)); process.exit(3)',
    '--client-secret=hunter2',
  );
  await expect(run(failing)).rejects.toThrow('(exit code 3): bad --client-secret=[redacted]');
});

test('a plugin that is missing, or prints something else, is named and not quoted', async () => {
  await expect(run({ command: 'no-such-plugin' })).rejects.toThrow('no-such-plugin was not found');
  const asCmd = node(
    'console.error("x is not recognized as an internal or external command,"); process.exit(1)',
  );
  await expect(run(asCmd)).rejects.toThrow('was not found');
  await expect(run(node('console.log("a bare token")'))).rejects.toThrow(/printed no ExecCredential$/);
});

test('work that hangs is given up, and none starts after a request to stop', async () => {
  await expect(withTimeout(1, never, () => new Promise(() => {}))).rejects.toThrow('no answer in time');
  let hasStarted = false;
  await expect(withTimeout(1000, AbortSignal.abort(), async () => (hasStarted = true))).rejects.toThrow();
  expect(hasStarted).toBe(false);
});

test.each([
  'AADSTS700024: too late',
  'An error occurred (AccessDenied)',
  'Token has been expired or revoked',
])('a long message is never cut off before its cause, wherever that is: %s', (cause) => {
  const filler = 'a line about the request\n'.repeat(100);
  for (const message of [`${cause}\n${filler}`, `${filler}${cause}\n${filler}see the help`, filler + cause]) {
    expect(gistOf(`Error: failed\n${message}`)).toContain(cause);
    expect(gistOf(message).length).toBeLessThan(410);
  }
});
