import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { parseState, type StateObject, stateText, stateVersion } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';

/** The state as a failed attempt left it. Its lock is free until the next, so another run may come between. */
export interface StateWatch {
  readonly objects: readonly StateObject[] | undefined;
  /** Why going on could undo somebody else's work. */
  whyStale(): Promise<string | undefined>;
}

export async function watchState({ tool, folder }: Run, invocation: Invocation): Promise<StateWatch> {
  const read = () => stateText(tool, invocation, folder, { timeout: BACKEND_TIMEOUT });
  const left = await read();
  return {
    objects: left === undefined ? undefined : parseState(left),
    whyStale: async () => whyStateDiffers(left, await read()),
  };
}

export function whyStateDiffers(left: string | undefined, now: string | undefined): string | undefined {
  if (left === undefined || now === undefined)
    return 'tfauth cannot read the state, to see that no other run has changed it';
  return stateVersion(left) === stateVersion(now) ? undefined : 'another run has changed the state meanwhile';
}
