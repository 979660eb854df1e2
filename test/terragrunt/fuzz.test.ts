import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OWN_FLAGS, readArguments } from '../../src/terragrunt/flags.ts';
import { translate } from '../../src/terragrunt/translate.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const ownFlag = fc.constantFrom(...OWN_FLAGS.flatMap(({ modern, legacy }) => [`--${modern}`, `--${legacy}`]));
const word = fc.oneof(fc.string(), ownFlag, fc.constantFrom('--', '--all', 'run', 'run-all', 'apply'));

test('reading any command line loses and moves no word', () => {
  fc.assert(
    fc.property(fc.array(word), (args) => {
      expect(readArguments(args).flatMap(({ words }) => words)).toEqual(args);
    }),
    SEEDED,
  );
});

test("Terraform's arguments come through a translation whole, and in order", () => {
  const variables = fc.array(fc.string().map((text) => `-var=a=${text}`));
  const start = fc.constantFrom('run-all apply', 'apply --all', 'run --all -- apply', 'run-all workspace');
  fc.assert(
    fc.property(start, variables, fc.constantFrom('legacy', 'modern'), (typed, given, syntax) => {
      const translated = translate([...typed.split(' '), ...given], syntax);
      expect(translated.slice(translated.length - given.length)).toEqual(given);
    }),
    SEEDED,
  );
});
