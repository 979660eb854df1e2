import { beforeEach, expect, test } from 'vitest';
import { findGuestsWith } from '../../src/base/process/guest.ts';
import { createReporter } from '../../src/base/reporter.ts';
import { sayClosingLines } from '../../src/run/closing-lines.ts';

// Other test files in this process have renewed logins, which count for their own command.
beforeEach(() => {
  const command = {};
  findGuestsWith(() => command);
  return () => findGuestsWith(() => undefined);
});

function said(endings, hasSucceeded = true, level = 'normal') {
  const lines = [];
  sayClosingLines(
    createReporter(level, { write: (line) => lines.push(line.trim()) }, {}),
    endings,
    hasSucceeded,
  );
  return lines;
}

const TOKEN = { kind: 'token' };
const standIn = (program) => ({ kind: 'stand-in', program });

test('a run that needed nothing, failed or is quiet claims nothing', () => {
  expect(said([{ rescues: [] }, {}])).toEqual([]);
  expect(said([{ rescues: [TOKEN] }], false)).toEqual([]);
  expect(said([{ rescues: [TOKEN], planHoldsToken: true }], true, 'quiet')).toEqual([]);
});

test('a stack has one line for its plans, and then one for all that saved it', () => {
  const units = [
    { rescues: [{ kind: 'retry' }, TOKEN, standIn('kubelogin')], planHoldsToken: true },
    { rescues: [TOKEN, standIn('aws'), standIn('kubelogin')], planHoldsToken: true },
  ];
  expect(said(units)).toEqual([
    'tfauth: 2 saved plans hold tokens that will expire, so apply them with tfauth',
    'tfauth: saved this run: renewed a token twice; stood in for aws and kubelogin; retried once',
  ]);
});
