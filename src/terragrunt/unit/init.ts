import { ask } from '../../base/ipc/client.ts';
import { forward } from '../../run/attempt/error-buffer.ts';
import { errorsIn } from '../../terraform/output/parser.ts';
import { type ChildOptions, runChild } from '../../terraform/process/child.ts';
import { unitOf } from '../folders.ts';
import type { Request } from '../messages.ts';
import type { StackLink } from '../protocol.ts';
import { describeError } from './result.ts';

const MAX_KEPT_CHUNKS = 1000;

/** Runs `init` as it is, and tells the stack server how it went: a unit that fails here never reaches its command. */
export async function initUnit(command: ChildOptions, link: StackLink): Promise<number> {
  const kept: Buffer[] = [];
  const exitCode = await runChild({
    ...command,
    surviveHangUp: true,
    stderr(chunk) {
      if (kept.push(chunk) > MAX_KEPT_CHUNKS) kept.shift();
      return forward(process.stderr, chunk);
    },
  });
  const why = () =>
    command.relay.stopped.aborted
      ? 'it was interrupted'
      : `${describeError(errorsIn(Buffer.concat(kept).toString())[0]) ?? `exit code ${exitCode}`} in init`;
  const { path } = unitOf(process.cwd(), link.root);
  const failure = exitCode === 0 ? undefined : { exitCode, problem: why() };
  await ask(link, { type: 'initialised', path, failure } satisfies Request).catch(() => {});
  return exitCode;
}
