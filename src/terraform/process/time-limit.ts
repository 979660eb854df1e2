import { SECOND } from '../../base/duration.ts';
import { processesBelow } from '../../base/process/tree.ts';

/** For Terraform to stop its providers. `state pull` and `show` heed no signal that can be caught. */
const GRACE = 3 * SECOND;

/**
 * Ends a process when its time is up, and those below it, since it may be a wrapper that passes no signal on.
 * Returns what to call when it has ended.
 */
export function limitTime(pid: number, timeout: number): () => void {
  let below: number[] = [];
  let timer = setTimeout(() => {
    below = processesBelow(pid);
    // Terraform stops its providers in order, so only the top is asked.
    send([pid], 'SIGTERM');
    timer = setTimeout(() => send([pid, ...below], 'SIGKILL'), GRACE);
  }, timeout);
  return () => {
    clearTimeout(timer);
    send(below, 'SIGKILL');
  };
}

function send(pids: readonly number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // It has ended already.
    }
  }
}
