import type { Reporter } from '../base/reporter.ts';
import { RESCUE_KINDS, type Rescue } from '../base/rescue.ts';
import { loginRescues } from '../clouds/renewal/needed.ts';

/** How a command ended, in one folder. */
export interface Ending {
  readonly rescues?: readonly Rescue[] | undefined;
  /** It saved a plan that plain Terraform can apply only while a token in it lives. */
  readonly planHoldsToken?: boolean | undefined;
}

const PHRASES: Readonly<Record<Rescue['kind'], (rescues: readonly Rescue[]) => string>> = {
  token: ({ length }) => `renewed a token ${times(length)}`,
  'no-token': () => 'gave a token to a provider that had none',
  refresh: () => 'refreshed an expired token in the state',
  login: () => "renewed the job's cloud login",
  'stand-in': (rescues) =>
    `stood in for ${listOf([...new Set(rescues.flatMap(({ program }) => program ?? []))].sort())}`,
  host: () => 'planned with the host in the state',
  grant: () => 'waited for new access to take effect',
  retry: ({ length }) => `retried ${times(length)}`,
};

/** Says the last words of a run, or of a whole stack. A run that failed was not saved. */
export function sayClosingLines(reporter: Reporter, endings: readonly Ending[], hasSucceeded: boolean): void {
  const plans = endings.filter(({ planHoldsToken }) => planHoldsToken).length;
  if (plans === 1) reporter.note('the saved plan holds a token that will expire, so apply it with tfauth');
  if (plans > 1)
    reporter.note(`${plans} saved plans hold tokens that will expire, so apply them with tfauth`);
  if (!hasSucceeded) return;
  const rescues = [...endings.flatMap(({ rescues = [] }) => rescues), ...loginRescues()];
  const phrases = RESCUE_KINDS.flatMap((kind) => {
    const ofKind = rescues.filter((rescue) => rescue.kind === kind);
    return ofKind.length > 0 ? PHRASES[kind](ofKind) : [];
  });
  if (phrases.length > 0) reporter.note(`saved this run: ${phrases.join('; ')}`);
}

function times(count: number): string {
  return ['once', 'twice'][count - 1] ?? `${count} times`;
}

function listOf(names: readonly string[]): string {
  return names.join(', ').replace(/, (?!.*, )/, ' and ');
}
