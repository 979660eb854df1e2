import { expect, test } from 'vitest';
import { isProgramMissing } from '../../src/base/errors.ts';

test("a missing program is known by cmd.exe's exit code, whatever its words", () => {
  expect(isProgramMissing({ exitCode: 9009, stderr: 'Befehl nicht gefunden' })).toBe(true);
  expect(isProgramMissing({ exitCode: 1, stderr: 'ERROR: not logged in' })).toBe(false);
});
