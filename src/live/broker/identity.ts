import type { Principal } from '../../clouds/cloud.ts';
import type { Candidate } from './candidates.ts';
import type { Target } from './minter.ts';

/** What is known of the token that Terraform handed to the provider. */
export interface Original {
  readonly state: 'alive' | 'died-in-run' | 'dead-from-start';
  /** It comes from a saved plan or from state, and may be another role's by design. */
  readonly isStored: boolean;
  /** Mints as the target and compares principals. Rejects when that fails, and may work later. */
  compare(target: Target): Promise<Comparison>;
}

export type Comparison =
  | { readonly outcome: 'same' }
  | { readonly outcome: 'different'; readonly theirs: Principal; readonly ours: Principal }
  /** The original is dead, and its cloud no longer says whose it was. */
  | { readonly outcome: 'too-late' };

export type ChosenLogin = Candidate & { readonly target: Target };

export type Choice =
  /** `assumed` when nothing ties the identity to the original's, so that the user must be told. */
  | { readonly login: ChosenLogin; readonly assumed: boolean }
  /** Final for this run. */
  | { readonly refusal: string };

export interface Inquiry {
  /** Undefined when Terraform has not read the token yet, or the cluster uses Entra ID. */
  readonly original: Original | undefined;
  readonly candidates: readonly Candidate[];
  readonly strict: boolean;
  /** Whether the configuration is known, so that a missing default provider means that there is none. */
  readonly knowsConfiguration: boolean;
}

const PIN_ADVICE = 'Pin the identity for this host in .tfauth.yaml';

/** Who to mint as. Rejects when that cannot be told yet. */
export async function chooseLogin(inquiry: Inquiry): Promise<Choice> {
  const { original, candidates } = inquiry;
  const withRole = (role: Candidate['role']) => candidates.find((candidate) => candidate.role === role);
  const [traced, pinned] = [withRole('traced'), withRole('pinned')];
  if (original?.state === 'alive') {
    if (!traced?.target) return samePrincipal(candidates, original);
    return original.isStored ? take(traced, false) : samePrincipal([traced], original);
  }
  if (traced?.target) return take(traced, false);

  // Two tokens with one signer can be compared even when one is dead.
  if (original?.state === 'died-in-run') return samePrincipal(candidates, original);

  if (pinned) return take(pinned, true);
  if (inquiry.strict) return { refusal: `--strict forbids guessing whose it was. ${PIN_ADVICE}` };
  const fallback =
    traced ?? withRole('default') ?? (inquiry.knowsConfiguration ? withRole('environment') : undefined);
  return fallback ? take(fallback, true) : { refusal: `tfauth cannot tell whose it was. ${PIN_ADVICE}` };
}

function take(login: Candidate, assumed: boolean): Choice {
  const { target } = login;
  if (target) return { login: { ...login, target }, assumed };
  return { refusal: `tfauth cannot evaluate the arguments of ${login.label}. ${PIN_ADVICE}` };
}

/** The first candidate that proves to be the original's principal, or else the verdict on the likeliest. */
async function samePrincipal(candidates: readonly Candidate[], { compare }: Original): Promise<Choice> {
  const verdicts: (Choice | { readonly error: unknown })[] = [];
  for (const candidate of candidates) {
    const result = candidate.target && (await compare(candidate.target).catch((error) => ({ error })));
    if (result && 'error' in result) verdicts.push(result);
    else if (result?.outcome === 'same') return take(candidate, false);
    else verdicts.push(result ? unproven(candidate, result) : take(candidate, false));
  }
  const [verdict = { refusal: 'tfauth has no identity to mint as' }] = verdicts;
  if ('error' in verdict) throw verdict.error;
  return verdict;
}

function unproven(candidate: Candidate, result: Comparison): Choice {
  if (result.outcome === 'different') {
    const [theirs, ours] = [result.theirs.label, result.ours.label];
    return { refusal: `it is for ${theirs}, but ${candidate.label} logs in as ${ours}` };
  }
  if (candidate.role === 'pinned') return take(candidate, true);
  return { refusal: `it died before tfauth could learn whose it was. ${PIN_ADVICE}` };
}
