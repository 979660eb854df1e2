import type { Principal } from '../clouds/cloud.ts';
import type { Candidate } from './candidates.ts';
import type { Target } from './minter.ts';

/** What is known of the token that Terraform handed to the provider. */
export interface Original {
  /** `absent` when Terraform has not read it yet, or the cluster uses Entra ID. */
  readonly state: 'absent' | 'alive' | 'died-in-run' | 'dead-from-start';
  /** It comes from a saved plan or from state, and may be another role's by design. */
  readonly isStored: boolean;
}

export type Comparison =
  { readonly same: true } | { readonly same: false; readonly theirs: Principal; readonly ours: Principal };

export type Choice =
  /** `assumed` when nothing ties the identity to the original's, so that the user must be told. */
  | { readonly login: Candidate & { readonly target: Target }; readonly assumed: boolean }
  /** Final for this run. */
  | { readonly refusal: string };

export interface Inquiry {
  readonly original: Original;
  readonly candidates: readonly Candidate[];
  readonly strict: boolean;
  /** Whether the configuration is known, so that a missing default provider means that there is none. */
  readonly knowsConfiguration: boolean;
  /** Mints as the target and compares principals. Rejects when either cannot be established. */
  compare(target: Target): Promise<Comparison>;
}

const PIN_ADVICE = 'Pin the identity for this host in .tfauth.yaml';

/** Who to mint as. Rejects when that cannot be told yet. */
export async function chooseLogin(inquiry: Inquiry): Promise<Choice> {
  const { original, candidates } = inquiry;
  const withRole = (role: Candidate['role']) => candidates.find((candidate) => candidate.role === role);
  const traced = withRole('traced');
  if (traced?.target && (original.state !== 'alive' || original.isStored)) return take(traced, false);
  if (original.state === 'alive') return samePrincipal(traced?.target ? [traced] : candidates, inquiry);

  const pinned = withRole('pinned');
  if (original.state === 'died-in-run') {
    // Two tokens with one signer can be compared even when one is dead.
    const choice = await samePrincipal(candidates, inquiry).catch(() => undefined);
    if (choice && 'login' in choice) return choice;
    if (pinned && !choice) return take(pinned, true);
    return choice ?? { refusal: `it died before tfauth could learn whose it was. ${PIN_ADVICE}` };
  }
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

async function samePrincipal(candidates: readonly Candidate[], { compare }: Inquiry): Promise<Choice> {
  const failures: { error: unknown; isLikely: boolean }[] = [];
  let refusal: string | undefined;
  for (const candidate of candidates) {
    if (!candidate.target) continue;
    try {
      const result = await compare(candidate.target);
      if (result.same) return take(candidate, false);
      refusal ??= `it is for ${result.theirs.label}, but ${candidate.label} logs in as ${result.ours.label}`;
    } catch (error) {
      failures.push({ error, isLikely: refusal === undefined });
    }
  }
  const [failure] = failures;
  if (failure?.isLikely) throw failure.error;
  return { refusal: refusal ?? 'tfauth has no identity to mint as' };
}
