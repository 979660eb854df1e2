import { type Cause, classify } from '../../diagnosis/causes.ts';
import { OVERRIDE_ENDING } from '../../live/override/name.ts';
import { providerOf } from '../../terraform/output/address.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';

export interface TerraformExit {
  readonly exitCode: number;
  readonly errors: readonly Diagnostic[];
  /** Terraform printed more errors than tfauth keeps, so `errors` is incomplete. */
  readonly isOverflowing: boolean;
}

export type AttemptStatus =
  | 'succeeded'
  /** Terraform would not take the override, or could not start its plugin. */
  | 'override-rejected'
  /** Every error is a 401 from Kubernetes, which a new token may fix, or a 403 that follows this run's own grant. */
  | 'unauthorized'
  | 'failed';

export interface AttemptConditions {
  readonly wasSignalled: boolean;
  readonly isOverriding: boolean;
  /** tfauth saw a failure of its own: it killed a provider, or found a Helm release at risk. */
  readonly hasGuardError: boolean;
  /** The run may have given somebody access, so a 403 may pass once that takes effect. */
  readonly mayHaveGranted?: boolean;
}

const OVERRIDE_ERRORS = /^Cycle: |^Too many exec blocks|exec: executable tfauth |exec: fork\/exec \S*tfauth/;

export function statusOf(
  { exitCode, errors, isOverflowing }: TerraformExit,
  given: AttemptConditions,
): AttemptStatus {
  // Exit code 2 means a plan with changes, or a crash of an old Terraform. tfauth can fix neither.
  if (exitCode === 0 || (exitCode === 2 && errors.length === 0))
    return given.hasGuardError ? 'failed' : 'succeeded';
  if (exitCode !== 1 || given.wasSignalled || given.hasGuardError || isOverflowing || errors.length === 0)
    return 'failed';
  const causes = errors.map(classify);
  if (causes.includes('state-not-saved') || causes.includes('state-locked')) return 'failed';
  if (given.isOverriding && errors.some(blamesOverride)) return 'override-rejected';
  const mayPass = (cause: Cause) =>
    cause === 'kubernetes-unauthorized' ||
    (cause === 'kubernetes-forbidden' && given.mayHaveGranted === true);
  return causes.every(mayPass) ? 'unauthorized' : 'failed';
}

export function blamesOverride({ file, summary, detail, address }: Diagnostic): boolean {
  // Any provider can report this error of its own resources. Only in helm does the override cause it.
  if (summary === 'Value Conversion Error' && (address === null || providerOf(address) === 'helm'))
    return true;
  const text = `${summary} ${detail}`;
  return (
    file?.endsWith(OVERRIDE_ENDING) ||
    text.includes(OVERRIDE_ENDING) ||
    [summary, detail].some((part) => OVERRIDE_ERRORS.test(part))
  );
}
