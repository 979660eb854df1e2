import { describe, expect, test } from 'vitest';
import { annotations, stepSummary } from '../../../src/run/report/github.ts';

const failure = {
  cause: 'kubernetes-unauthorized',
  address: 'kubernetes_config_map_v1.after',
  file: 'main.tf',
  line: 34,
  advice: 'The cluster refused the token.\nRun it again.',
};
const unit = (changes = {}) => {
  return {
    path: 'fixtures/demo',
    exitCode: 1,
    attempts: 1,
    renewals: 0,
    principals: [],
    failures: [failure],
    ...changes,
  };
};

describe('annotations', () => {
  test('point at the file from the root of the repository, once for each diagnosis', () => {
    const failures = [failure, { ...failure, address: 'kubernetes_config_map_v1.before', line: 19 }];
    expect(annotations([unit({ failures })], '.')).toBe(
      '::error file=fixtures/demo/main.tf,line=34,title=tfauth%3A kubernetes-unauthorized in fixtures/demo::' +
        'The cluster refused the token.%0ARun it again.\n',
    );
  });

  test('name no file that the repository lacks, such as a generated one', () => {
    const failures = [{ ...failure, file: 'generated.tf' }];
    expect(annotations([unit({ failures })], '.')).toMatch(/^::error title=/);
  });

  test('keep names as text', () => {
    const advice = 'a%0A\n::add-mask::x\r::stop-commands::y ##[error]z k8s-aws-v1.c2VjcmV0';
    const text = annotations([unit({ path: 'a,line=9::b\nc', failures: [{ ...failure, advice }] })], '.');
    expect(text).toBe(
      '::error title=tfauth%3A kubernetes-unauthorized in a%2Cline=9%3A%3Ab%0Ac::' +
        'a%250A%0A::add-mask::x ::stop-commands::y ## [error]z [redacted]\n',
    );
  });
});

describe('the step summary', () => {
  test('is empty when nothing happened', () => {
    expect(stepSummary([unit({ exitCode: 0, failures: [] })])).toBe('');
  });

  test('counts renewals and attempts', () => {
    expect(stepSummary([unit({ exitCode: 0, attempts: 2, renewals: 1, failures: [] })])).toBe(
      '### tfauth\n\n` fixtures/demo `: 2 attempts, 1 renewal, exit code 0.\n\n',
    );
  });

  test('fences text that has backticks of its own', () => {
    const failures = [{ ...failure, advice: '```\n[link](https://example.com)' }];
    const summary = stepSummary([unit({ path: 'a`b', failures })]);
    expect(summary).toContain('`` a`b ``');
    expect(summary).toContain(
      '````text\nkubernetes-unauthorized\n  kubernetes_config_map_v1.after\n\n```\n[link](https://example.com)\n````',
    );
  });
});
