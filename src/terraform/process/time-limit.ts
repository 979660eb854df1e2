import { SECOND } from '../../base/duration.ts';
import { processesBelow } from '../../base/process/tree.ts';
import { sendSignal } from './running-command.ts';

/** The time that Terraform gets to stop its providers. `state pull` and `show` ignore all but SIGKILL. */
const GRACE = 3 * SECOND;

/**
 * Ends a process when its time is up, and those below it, since it may be a wrapper that passes no signal on.
 * Returns what to call when it has ended.
 */
export function limitTime(pid: number, timeout: number): () => void {
  let below: number[] = [];
  let timer = setTimeout(() => {
    below = processesBelow(pid);
    // Terraform stops its providers in order, so only the first process gets SIGTERM.
    sendSignal('SIGTERM', pid);
    timer = setTimeout(() => sendSignal('SIGKILL', pid, ...below), GRACE);
  }, timeout);
  return () => {
    clearTimeout(timer);
    sendSignal('SIGKILL', ...below);
  };
}
