import { join } from 'node:path';
import { expect } from 'vitest';
import { succeed } from '../lab/index.ts';

/** Runs a command that must fail, and reads what tfauth added. `meanwhile` is given the running command. */
export async function diagnose(project, command, options?, meanwhile?) {
  const report = join(project.tmp, 'report.json');
  const run = project.tfauth(`--report ${report} ${command}`, options);
  await meanwhile?.(run);
  const { exitCode, stderr, output } = await run;
  expect(exitCode).toBe(1);
  const lines = stderr.split('\n').filter((line) => line.startsWith('tfauth:'));
  const said = lines.map((line) => line.slice('tfauth: '.length)).join('\n');
  const { units } = JSON.parse(project.read(report));
  const causes = units.flatMap(({ failures }) => failures.map(({ cause }) => cause));
  const unwrapped = said.replace(/\n {5,}/g, ' ');
  const facts = Object.fromEntries(
    [...unwrapped.matchAll(/^ {2}([a-z][a-z -]*?) {2,}(.+)$/gm)].map((match) => match.slice(1)),
  );
  const prose = said.replace(/\s+/g, ' ');
  return { said, prose, output, causes, facts, attempts: units[0]?.attempts };
}

export function printedCommands({ said }) {
  return [...said.matchAll(/^ {4}(\S.*)$/gm)].map(([, command]) => command);
}

/** As a user would: pasted into a shell. */
export async function runPrinted(project, diagnosis, options?) {
  await succeed(project.run(['sh', '-ec', printedCommands(diagnosis).join('\n')], options));
}
