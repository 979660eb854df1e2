import { expect, test, vi } from 'vitest';
import { createReporter } from '../../src/base/reporter.ts';
import { explainFailure } from '../../src/run/explain-failure.ts';
import { FailedAttempt } from '../../src/run/failed-attempt.ts';
import { parseInvocation } from '../../src/terraform/command-line/arguments.ts';
import { error } from '../diagnosis/forms.ts';

async function explain(failure, { stopped = new AbortController().signal, env = {} } = {}) {
  let said = '';
  const reporter = createReporter('normal', { write: (text) => (said += text) }, env);
  const run = { tool: { name: 'terraform' }, broker: { sessions: [] }, reporter, stopped };
  const prepared = {
    invocation: parseInvocation(['apply'], {}),
    loaded: { configuration: { modules: [] } },
    overrides: { protections: [{ block: {} }] },
  };
  const failed = new FailedAttempt(run, prepared, { errors: [failure], guardErrors: [] });
  const inspect = vi.spyOn(failed, 'inspect').mockRejectedValue(new Error('a bug'));
  const findings = await explainFailure(run, failed);
  return { said, causes: findings.map(({ cause }) => cause), inspections: inspect.mock.calls.length };
}

test('a bug in gathering evidence leaves the general advice', async () => {
  const result = await explain(error('Unauthorized'));
  expect(result).toMatchObject({ causes: ['kubernetes-unauthorized'], inspections: 1 });
  expect(result.said).not.toContain('a bug');
});

test('nothing is asked after Ctrl-C', async () => {
  expect(await explain(error('Unauthorized'), { stopped: AbortSignal.abort() })).toMatchObject({
    inspections: 0,
  });
});

test("nothing is asked or said of another's failure", async () => {
  expect(await explain(error('AccessDenied', 'aws_s3_bucket.a'))).toEqual({
    said: '',
    causes: [],
    inspections: 0,
  });
});

test("colour gets through the reporter, and an error's own escapes do not", async () => {
  const failure = error('Unauthorized', 'kubernetes_secret.a["\x1b[2J"]');
  const { said } = await explain(failure, { env: { FORCE_COLOR: '1' } });
  expect(said).toContain('\x1b[36mtfauth doctor\x1b[39m');
  expect(said).not.toContain('\x1b[2J');
  expect((await explain(failure)).said).toMatch(/^[\n -~]+$/);
});
