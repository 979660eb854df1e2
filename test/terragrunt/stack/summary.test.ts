import { expect, test } from 'vitest';
import type { UnitResult } from '../../../src/terragrunt/messages.ts';
import { byUnit, summarise, toReport } from '../../../src/terragrunt/stack/summary.ts';

function result(path: string, fields: Partial<UnitResult> = {}): UnitResult {
  return { path, exitCode: 0, attempts: 1, renewals: 0, principals: [], failures: [], ...fields };
}

test('there is nothing to say when all went well', () => {
  expect(summarise([result('a'), result('b', { exitCode: 2, renewals: 1 })])).toBeUndefined();
});

test('each unit that was renewed, retried or failed has a line', () => {
  const units = byUnit([
    result('vpc'),
    result('dns', { exitCode: 1, attempts: 3, retriedFor: 'after "Unauthorized"', problem: 'no access' }),
    result('addons', { renewals: 2, rescues: [{ kind: 'token' }, { kind: 'token' }] }),
  ]);
  expect(summarise(units)?.split('\n')).toEqual([
    'summary of 3 units:',
    '  addons  renewed 2 tokens',
    '  dns     retried after "Unauthorized" (3 attempts); failed: no access',
  ]);
});

test('a unit that Terragrunt ran again is one row, and its last run decides', () => {
  const units = byUnit([
    result('app', { exitCode: 1, renewals: 1, principals: ['deploy'], problem: '"timeout"' }),
    result('app', { principals: ['deploy'] }),
  ]);
  expect(units.map((unit) => toReport(unit, 'live'))).toEqual([
    result('live/app', { attempts: 2, renewals: 1, principals: ['deploy'] }),
  ]);
  expect(summarise(units)).toMatch(/retried by Terragrunt, after "timeout" \(2 attempts\)$/);
});
