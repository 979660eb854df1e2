import { SECOND } from '../../base/duration.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import { clockProblem } from '../../kubernetes/clock.ts';
import type { Rights } from '../../kubernetes/rights.ts';
import type { ChosenIdentity } from './identity.ts';
import type { OriginalToken } from './original-token.ts';
import { haveSameSigner } from './principal-check.ts';
import { probe } from './probe.ts';

/** When a minted token may take the place of the one that Terraform gave the provider. */
export type Replacement =
  | { readonly when: 'now' }
  /** The original is served until it expires. */
  | { readonly when: 'later'; readonly problem?: string | undefined; readonly isRefused?: boolean }
  | { readonly when: 'never'; readonly problem: string };

export interface ReplacementOptions {
  readonly original: OriginalToken | undefined;
  readonly access: ClusterAccess | undefined;
  /** The namespaces in which the configuration may need rights. */
  readonly namespaces: () => readonly string[];
}

const NOW: Replacement = { when: 'now' };

/**
 * Plain Terraform would use the original until it expired, so a valid one is replaced only by a token that works as
 * well. Where the tokens themselves do not show that, the cluster is asked.
 */
export async function decideReplacement(
  { original, access, namespaces }: ReplacementOptions,
  identity: ChosenIdentity,
  minted: string,
): Promise<Replacement> {
  if (!original || !access || isEquivalent(original, identity, minted)) return NOW;
  const ours = await probe(access, minted);
  const clock = clockProblem(ours);
  if (clock) original.allowForSkew(ours.clockSkew ?? 0);
  if (!original.isValid) return NOW;

  if (ours.outcome === 'refused') {
    if (!(await original.isAccepted())) return NOW;
    const problem = clock
      ? `the cluster refuses a new one, and ${clock}`
      : `the cluster refuses the identity of ${identity.label}`;
    return { when: 'later', problem, isRefused: true };
  }
  // A token that is signed with a slow clock would expire before the original.
  if (clock && (identity.target.cloud.read(minted).issuedAt ?? Infinity) < (original.issuedAt ?? 0))
    return { when: 'later', problem: clock };
  // The same identity made the original in this run, so only a random session name can differ, and that grants nothing.
  if (ours.outcome !== 'accepted' || (identity.role === 'traced' && !original.isStored)) return NOW;

  // A stored token may be a planning role's, which is not meant to apply.
  const mayChangeUser = identity.role === 'traced';
  const rights = () => import('../../kubernetes/rights.ts');
  if (mayChangeUser && (await (await rights()).isAdministrator(access, minted))) return NOW;
  const theirs = await probe(access, original.token);
  if (theirs.outcome !== 'accepted') return NOW;
  // Before 1.28 a cluster names no user, so the cloud's comparison of the principals has to suffice.
  const isSame = theirs.username === ours.username && String(theirs.groups) === String(ours.groups);
  if (isSame && (ours.username || !mayChangeUser)) return NOW;

  const [had, has] = await (await rights()).rightsOf(access, [original.token, minted], namespaces());
  const [before, after] = [theirs.username ?? 'its user', ours.username ?? 'another'];
  const problem = `it is for ${before}, but ${identity.label} logs in as ${after}, who has fewer rights in the cluster`;
  if (!mayChangeUser && had.reads && !has.reads) return { when: 'never', problem };
  if (losesRights(had, has)) return { when: 'later', problem };
  return mayChangeUser && has.writes.length > 0 ? NOW : { when: 'later' };
}

/** Whether the tokens share a signer, a cluster and a clock. A pinned or guessed name may be another cluster's. */
function isEquivalent(original: OriginalToken, { role, target }: ChosenIdentity, minted: string): boolean {
  const isNameSure = role === 'traced' || target.cluster.name === undefined;
  const isDatedAhead = (original.issuedAt ?? 0) > Date.now() + 5 * SECOND;
  return (
    original.isValid && !isDatedAhead && isNameSure && haveSameSigner(target.cloud, original.token, minted)
  );
}

function losesRights(had: Rights, has: Rights): boolean {
  if ((had.isAdministrator && !has.isAdministrator) || (had.reads && !has.reads)) return true;
  return had.writes.some((namespace) => !has.writes.includes(namespace));
}
