import { expect, test } from 'vitest';
import { OWN_FLAGS } from '../../src/terragrunt/flags.ts';
import { dependsOnVersion, type Syntax, syntaxOf, translate } from '../../src/terragrunt/translate.ts';

const translated = (line: string, syntax: Syntax) => translate(line.split(' '), syntax).join(' ');

test.each([
  ['run-all apply', 'apply --all'],
  ['run-all plan -detailed-exitcode -var a=b', 'plan --all -detailed-exitcode -var a=b'],
  ['run-all --terragrunt-working-dir plan destroy', 'destroy --all --working-dir plan'],
  ['--terragrunt-non-interactive run-all apply --filter x', 'apply --all --non-interactive --filter x'],
  ['apply -terragrunt-iam-role=arn:x=y', 'apply --iam-assume-role=arn:x=y'],
  ['plan --terragrunt-something-new', 'plan --something-new'],
  [
    'run-all providers lock -platform=x --terragrunt-parallelism 2',
    'run --all --parallelism 2 -- providers lock -platform=x',
  ],
  ['workspace list', 'run -- workspace list'],
  ['run --all -- plan --terragrunt-debug', 'run --all -- plan --terragrunt-debug'],
  ['stack run apply', 'stack run apply'],
])('a modern Terragrunt gets "%s" as "%s"', (typed, given) => {
  expect(translated(typed, 'modern')).toBe(given);
  expect(dependsOnVersion(typed.split(' '))).toBe(true);
});

test.each([
  ['run --all apply', 'run-all apply'],
  ['apply -a --non-interactive', 'run-all apply --terragrunt-non-interactive'],
  [
    'run --all --parallelism 2 -- plan --parallelism=5',
    'run-all plan --terragrunt-parallelism 2 --parallelism=5',
  ],
  ['run -- workspace list', 'workspace list'],
  ['apply --parallelism=5 --tf-path tofu', 'apply --parallelism=5 --terragrunt-tfpath tofu'],
  ['run-all apply --terragrunt-include-dir a', 'run-all apply --terragrunt-include-dir a'],
])('a legacy Terragrunt gets "%s" as "%s"', (typed, given) => {
  expect(translated(typed, 'legacy')).toBe(given);
});

test('every flag survives the round trip, with its value', () => {
  for (const { legacy, takesValue } of OWN_FLAGS) {
    const line = `run-all plan --${legacy}${takesValue ? ' run-all' : ''} -lock=false`;
    expect(translated(line, 'modern')).not.toContain('--terragrunt');
    expect(translated(translated(line, 'modern'), 'legacy')).toBe(line);
  }
});

test('a legacy Terragrunt cannot run a stack file', () => {
  expect(() => translated('stack run apply', 'legacy')).toThrow('no stack command');
});

test('the version is not asked for where all take the same words', () => {
  expect(dependsOnVersion(['apply', '-auto-approve', '--parallelism=3'])).toBe(false);
});

test('the help says which syntax is installed, and nothing is changed when it does not', () => {
  expect(syntaxOf('COMMANDS:\n   run-all      Run a terraform command')).toBe('legacy');
  expect(syntaxOf('Main commands:\n   run          Run a command\n   stack  run-all')).toBe('modern');
  expect(translated('run-all apply', syntaxOf(''))).toBe('run-all apply');
});
