import { stripVTControlCharacters } from 'node:util';
import { withoutStepFiles } from '../terraform/process/action-wrapper.ts';
import type { UnitDescription } from '../terragrunt/messages.ts';
import { DESCRIBE_COMMAND } from '../terragrunt/protocol.ts';
import { runStack, type StackCommand } from '../terragrunt/stack/run.ts';

export interface Tour<Result> {
  /** By path. A unit that Terragrunt could not prepare is missing, and `exitCode` is then not 0. */
  readonly units: readonly { readonly path: string; readonly result: Result }[];
  readonly exitCode: number;
  /** What Terragrunt printed. */
  readonly log: string;
}

/** `flags` are Terragrunt's, in either spelling. Without `all`, only the unit in this folder is visited. */
export interface TourOptions extends Pick<StackCommand, 'env' | 'options' | 'reporter'> {
  readonly all: boolean;
  readonly flags?: readonly string[];
}

const AT_ONCE = 4;

/**
 * Has Terragrunt prepare each unit (download, generate, inputs, roles), and calls `visit` in place of its command.
 * It runs in this process, while the unit waits. Rejects if `visit` does.
 *
 * Hooks can do anything, and `init` can create a state bucket. So there is neither an `init` nor a `plan`.
 */
export async function visitUnits<Result>(
  { all, flags = [], ...command }: TourOptions,
  visit: (unit: UnitDescription) => Promise<Result>,
): Promise<Tour<Result>> {
  const visits = new Map<string, Promise<Result>>();
  const log: Buffer[] = [];
  const keep = (chunk: Buffer) => void log.push(chunk);
  const queue = ['--queue-ignore-errors', '--queue-exclude-external', `--parallelism=${AT_ONCE}`];
  const { exitCode } = await runStack({
    ...command,
    args: [
      'run',
      ...(all ? ['--all', ...queue] : []),
      '--non-interactive',
      '--no-auto-init',
      ...flags,
      '--',
      DESCRIBE_COMMAND,
    ],
    env: withoutStepFiles(command.env),
    input: '',
    stdout: keep,
    stderr: keep,
    async onDescribed(unit) {
      if (!visits.has(unit.path)) visits.set(unit.path, visit(unit));
      await visits.get(unit.path)?.catch(() => {});
    },
  });
  const sorted = [...visits].sort(([a], [b]) => (a < b ? -1 : 1));
  const units = await Promise.all(sorted.map(async ([path, result]) => ({ path, result: await result })));
  return { units, exitCode, log: stripVTControlCharacters(Buffer.concat(log).toString()) };
}
