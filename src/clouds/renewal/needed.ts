import { perCommand } from '../../base/process/guest.ts';
import type { Rescue } from '../../base/rescue.ts';

/** The logins belong to the whole command, as does the environment that leads to them. */
const checks = perCommand((): (() => boolean)[] => []);

/** `wasNeeded` tells whether the run has by now used this login for longer than it would have lasted. */
export function watchLogin(wasNeeded: () => boolean): void {
  checks().push(wasNeeded);
}

export function loginRescues(): Rescue[] {
  return checks()
    .filter((wasNeeded) => wasNeeded())
    .map(() => ({ kind: 'login' }));
}
