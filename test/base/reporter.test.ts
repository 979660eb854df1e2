import { expect, test } from 'vitest';
import { createReporter } from '../../src/base/reporter.ts';

function said(speak, { level = 'normal', isTTY = false, env = {} } = {}) {
  let text = '';
  speak(createReporter(level, { isTTY, write: (more) => (text += more) }, env));
  return text;
}

test.each([
  ['quiet', 'tfauth: d\n'],
  ['normal', 'tfauth: b\ntfauth: c\ntfauth: d\n'],
  ['verbose', 'tfauth: a\ntfauth: b\ntfauth: c\ntfauth: d\n'],
])('%s shows its share, and a warning once', (level, expected) => {
  const speak = (reporter) => {
    reporter.debug('a');
    reporter.note('b');
    reporter.warn('c');
    reporter.warn('c');
    reporter.error('d');
  };
  expect(said(speak, { level })).toBe(expected);
});

test('colour is for a terminal, unless NO_COLOR is set', () => {
  const speak = (reporter) => reporter.error('a');
  expect(said(speak, { isTTY: true })).toContain('\x1b[31m');
  expect(said(speak, { isTTY: true, env: { NO_COLOR: '1' } })).toBe('tfauth: a\n');
  expect(said(speak, { env: { FORCE_COLOR: '1' } })).toContain('\x1b[31m');
});

test('secrets, escapes and CI commands do not get through', () => {
  const message =
    'k8s-aws-v1.aHR0 ya29.a0Af https://u:pw@proxy.example\n::error::a \x1b[2J ##[group]b ##vso[task.x]';
  expect(said((reporter) => reporter.error(message))).toBe(
    'tfauth: [redacted] [redacted] https://u:[redacted]@proxy.example\n' +
      'tfauth: ::error::a  [2J ## [group]b ## vso[task.x]\n',
  );
});
