// Compares the addresses in Terraform's output, its state and its -target flags.
import { flagsNamed, type Invocation } from '../../terraform/command-line/arguments.ts';
import { canonicalAddress, withoutKeys } from '../../terraform/state/index.ts';

export function isRelease(address: string): boolean {
  return /^(?:module\.[^.]+\.)*helm_release\./.test(withoutKeys(address));
}

/** An address to compare. Terraform moves an instance to and from `[0]` by itself, as `count` comes and goes. */
export function comparableAddress(address: string): string {
  return canonicalAddress(address).replace(/("(?:[^"\\]|\\.)*")|\[0\]/g, '$1');
}

/** Whether the command is sure to include the address. It may also include it as a dependency of a target. */
export function isTargeted(address: string, invocation: Invocation): boolean {
  if (flagsNamed(invocation, 'exclude', 'exclude-file', 'target-file').length > 0) return false;
  const targets = flagsNamed(invocation, 'target').map(({ value = '' }) => canonicalAddress(value));
  const covers = (target: string) => ['.', '['].some((next) => `${address}.`.startsWith(target + next));
  return targets.length === 0 || targets.some(covers);
}
