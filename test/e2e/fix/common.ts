import { statSync } from 'node:fs';
import { expect } from 'vitest';

export const FIX = 'doctor --fix --auto-approve';

/** The output with its wrapped lines joined. */
export const textOf = ({ output }) => output.replace(/\s+/g, ' ');

/** The text of a backup that the output names, which must be private. */
export function backupIn(project, result, what = 'state') {
  const [, path] = new RegExp(`The ${what} as it was is in (\\S+)\\. `).exec(textOf(result));
  expect(statSync(project.path(path)).mode & 0o777).toBe(0o600);
  return project.read(path);
}

export async function repairsOf(project, words = FIX, options = {}) {
  const { stdout, stderr } = await project.tfauth(`${words} --json`, options);
  return { repairs: JSON.parse(stdout).repairs, said: textOf({ output: stderr }) };
}
