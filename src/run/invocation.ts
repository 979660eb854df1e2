import { statSync } from 'node:fs';
import { resolvePath } from '../base/files/paths.ts';
import { afterStateWrite, flagValue, type Invocation, isOn } from '../terraform/command-line/arguments.ts';

/** Whether Terraform would make changes without asking. */
export function isAutoApproved(invocation: Invocation): boolean {
  return ['apply', 'destroy'].includes(invocation.command) && isOn(invocation, 'auto-approve');
}

/** OpenTofu's `-concise` leaves out the lines that say what is done. */
export function hidesProgress(invocation: Invocation): boolean {
  return isOn(invocation, 'concise') && !isOn(invocation, 'json');
}

/** With `-state-out`, a second command must read the file that the first one wrote, if it wrote one. */
export function withWrittenState(folder: string, invocation: Invocation, since: number): Invocation {
  const written = flagValue(invocation, 'state-out');
  const stats = written ? statSync(resolvePath(folder, written), { throwIfNoEntry: false }) : undefined;
  return stats && stats.size > 0 && stats.mtimeMs >= since ? afterStateWrite(invocation) : invocation;
}
