import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { optionsFromEnvironment } from '../../../src/base/settings/index.ts';
import { guardsAnything, optionVariables } from '../../../src/terragrunt/stack/run.ts';

test('options reach a unit, but for the report, and paths still lead to the same files', () => {
  const same = { live: false, retries: 0, strict: true, tokenLifetime: 90_500, log: 'verbose' } as const;
  const given = { ...same, binary: 'terragrunt', config: 'ci.yaml', report: 'run.json' };
  const env = {
    TFAUTH_REPORT: 'run.json',
    TFAUTH_BINARY: 'terragrunt',
    ...optionVariables(given, undefined),
  };
  expect(optionsFromEnvironment(env)).toEqual({ ...same, config: resolve('ci.yaml') });
});

test.each([
  ['run --all --working-dir init -- apply', true],
  ['stack run destroy', true],
  ['apply --help', false],
  ['run -- workspace select test', false],
  ['exec -- make plan', false],
])('whether "%s" is guarded', (line, isGuarded) => {
  expect(guardsAnything(line.split(' '))).toBe(isGuarded);
});
