import { classify } from '../../diagnosis/causes.ts';
import { OVERRIDE_ENDING } from '../../live/override/name.ts';
import { providerOf } from '../../terraform/output/address.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';

export interface TerraformExit {
  readonly exitCode: number;
  readonly errors: readonly Diagnostic[];
  /** More errors than tfauth keeps, so that it cannot say what all of them were. */
  readonly isOverflowing: boolean;
}

export type Verdict =
  | 'succeeded'
  /** Terraform would not take the override, or could not start its plugin. */
  | 'override-rejected'
  /** Every error is a 401 from Kubernetes, which a new token may fix. */
  | 'unauthorized'
  | 'failed';

export interface Circumstances {
  readonly wasSignalled: boolean;
  readonly isOverriding: boolean;
  /** tfauth ended a provider that had no good token. */
  readonly hasGuardError: boolean;
}

const OVERRIDE_SYMPTOMS =
  /^Cycle: |^Too many exec blocks|exec: executable tfauth |exec: fork\/exec \S*tfauth/;

export function statusOf({ exitCode, errors, isOverflowing }: TerraformExit, given: Circumstances): Verdict {
  // 2 is a plan with changes, or a crash of an old release; neither is an error that tfauth can fix.
  if (exitCode === 0 || (exitCode === 2 && errors.length === 0))
    return given.hasGuardError ? 'failed' : 'succeeded';
  if (exitCode !== 1 || given.wasSignalled || given.hasGuardError || isOverflowing || errors.length === 0)
    return 'failed';
  const causes = errors.map(classify);
  if (causes.includes('state-not-saved') || causes.includes('state-locked')) return 'failed';
  if (given.isOverriding && errors.some(blamesOverride)) return 'override-rejected';
  return causes.every((cause) => cause === 'kubernetes-unauthorized') ? 'unauthorized' : 'failed';
}

export function blamesOverride({ file, summary, detail, address }: Diagnostic): boolean {
  // Any provider may say this of its own resources; the override makes only helm say it.
  if (summary === 'Value Conversion Error' && (address === null || providerOf(address) === 'helm'))
    return true;
  const text = `${summary} ${detail}`;
  return (
    file?.endsWith(OVERRIDE_ENDING) ||
    text.includes(OVERRIDE_ENDING) ||
    [summary, detail].some((part) => OVERRIDE_SYMPTOMS.test(part))
  );
}
