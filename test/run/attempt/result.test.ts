import { expect, test } from 'vitest';
import { statusOf } from '../../../src/run/attempt/result.ts';
import { guardError } from '../../../src/run/guard-error.ts';

const error = (summary: string, address: string | null = null, file?: string) =>
  ({ severity: 'error', summary, detail: '', address, file }) as const;
const REFUSED = error('Unauthorized', 'kubernetes_secret_v1.a');
const IN_OVERRIDE = error('Unsupported argument', null, 'zzz_tfauth_override.tf');
const CONVERSION = 'Value Conversion Error';
const DEFAULTS = { wasSignalled: false, isOverriding: false, hasGuardError: false };

test.for([
  ['success', 0, [], {}, 'succeeded'],
  ['a plan with changes', 2, [], {}, 'succeeded'],
  ['a success that tfauth doubts', 0, [], { hasGuardError: true }, 'failed'],
  ['only 401s', 1, [REFUSED, REFUSED], {}, 'unauthorized'],
  ['a failure with no error', 1, [], {}, 'failed'],
  ['a 401 beside another error', 1, [REFUSED, error('Invalid index')], {}, 'failed'],
  ["a cloud's 401", 1, [error('Unauthorized', 'aws_s3_bucket.a')], {}, 'failed'],
  ['a 401 and unsaved state', 1, [REFUSED, error('Failed to save state')], {}, 'failed'],
  ['a 401 and a held lock', 1, [REFUSED, error('Error releasing the state lock')], {}, 'failed'],
  ['a 401 and a signal', 1, [REFUSED], { wasSignalled: true }, 'failed'],
  ['a 401 and a guard error', 1, [REFUSED], { hasGuardError: true }, 'failed'],
  ['a 401 and a killed Terraform', 137, [REFUSED], {}, 'failed'],
  ['an error in the override', 1, [IN_OVERRIDE], { isOverriding: true }, 'override-rejected'],
  ['the same after a change', 1, [IN_OVERRIDE], {}, 'failed'],
  [
    "helm's failure to convert",
    1,
    [error(CONVERSION, 'provider["hashicorp/helm"]')],
    { isOverriding: true },
    'override-rejected',
  ],
  ["another provider's", 1, [error(CONVERSION, 'aws_s3_bucket.a')], { isOverriding: true }, 'failed'],
  [
    'an error in the override, and unsaved state',
    1,
    [IN_OVERRIDE, error('Failed to save state')],
    { isOverriding: true },
    'failed',
  ],
] as const)('the status of %s', ([, exitCode, errors, given, status]) => {
  expect(statusOf({ exitCode, errors, isOverflowing: false }, { ...DEFAULTS, ...given })).toBe(status);
});

test('does not retry when errors went unread', () => {
  expect(statusOf({ exitCode: 1, errors: [REFUSED], isOverflowing: true }, DEFAULTS)).toBe('failed');
});

test.for([null, 'helm_release.a["x"]', 'module.a.provider["hashicorp/helm"].b'])(
  'a guard error about %s reads as a 401',
  (address) => {
    const errors = [guardError('', address).diagnostic];
    expect(statusOf({ exitCode: 1, errors, isOverflowing: false }, DEFAULTS)).toBe('unauthorized');
  },
);
