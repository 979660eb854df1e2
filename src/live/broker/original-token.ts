import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import type { Cloud, Principal, TokenInfo } from '../../clouds/cloud.ts';
import { clientOf } from '../../clouds/registry.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import type { Minter, Target } from './minter.ts';
import { haveSameSigner, tryAsking } from './principal-check.ts';
import { isRefused, userOf } from './probe.ts';

export interface ServedToken {
  readonly token: string;
  readonly issuedAt?: number | undefined;
  /** Undefined for an opaque token, until its cloud has reported the expiry. */
  readonly validUntil: number | undefined;
}

export function lifeLeft({ validUntil }: ServedToken): number {
  return (validUntil ?? Number.POSITIVE_INFINITY) - Date.now();
}

export type Comparison =
  | { readonly outcome: 'same' }
  | { readonly outcome: 'different'; readonly theirs: Principal; readonly ours: Principal }
  /** The original has expired, and its cloud no longer says whose it was. */
  | { readonly outcome: 'too-late' };

interface Context {
  readonly cloud: Cloud;
  readonly access: ClusterAccess | undefined;
  readonly minter: Minter;
  readonly attempt: { readonly startedAt: number; readonly usesStoredTokens: boolean } | undefined;
}

/** The token that Terraform handed to a provider, and what its cloud has said of it since. */
export class OriginalToken implements ServedToken {
  readonly issuedAt: number | undefined;
  validUntil: number | undefined;
  #isKnownExpired = false;
  #isCloudUnavailable = false;

  constructor(
    readonly token: string,
    private readonly context: Context,
  ) {
    const { cloud, minter } = context;
    const facts = cloud.read(token);
    this.issuedAt = facts.issuedAt;
    this.validUntil = minter.timing(cloud).expiryOf(facts);
  }

  get isValid(): boolean {
    return !this.#isKnownExpired && lifeLeft(this) > 0;
  }

  get state(): 'valid' | 'expired-in-run' | 'expired-at-start' {
    const [{ attempt }, validUntil] = [this.context, this.validUntil ?? 0];
    if (this.isValid) return 'valid';
    // A standalone plugin cannot tell how long Terraform has been using the token.
    const expiredInRun = !attempt || (validUntil > attempt.startedAt && validUntil <= Date.now());
    return expiredInRun ? 'expired-in-run' : 'expired-at-start';
  }

  /** The token comes from a saved plan or from state, so it may be another role's by design. */
  get isStored(): boolean {
    const { attempt } = this.context;
    if (!attempt) return false;
    // An issue time is rounded down to the second.
    return attempt.usesStoredTokens || (this.issuedAt ?? Infinity) < attempt.startedAt - SECOND;
  }

  /** Moves the expiry to match the cluster's clock. This machine's clock is `skew` ahead of that. */
  allowForSkew(skew: number): void {
    const { cloud, minter } = this.context;
    const stated = minter.timing(cloud).expiryOf(cloud.read(this.token));
    if (stated !== undefined) this.validUntil = stated + skew;
  }

  /** Probes the cluster. Once that refuses the token, the token counts as expired. */
  async isAccepted(): Promise<boolean> {
    if (await isRefused(this.context.access, this.token)) this.#isKnownExpired = true;
    return !this.#isKnownExpired;
  }

  /** Asks the cloud when an opaque token expires, and failing that, asks the cluster whether it has. */
  async learnExpiry(target: Target): Promise<void> {
    if (this.validUntil !== undefined) return;
    // Load the client first, so that its loading time does not count against the cloud's time-out.
    await clientOf(target.cloud);
    this.#isCloudUnavailable = !(await tryAsking(this.#identify(target)));
    if (this.#isCloudUnavailable) await this.isAccepted();
  }

  /** Mints as the target and compares the two tokens' principals. After a rejection, a later call may succeed. */
  async compare(target: Target): Promise<Comparison> {
    const { cloud, access, minter } = this.context;
    const { token } = await minter.obtain(target);
    if (haveSameSigner(cloud, this.token, token)) return { outcome: 'same' };
    const asking = Promise.all([this.#identify(target), minter.identify(token, target)]);
    const tokenInfos = await tryAsking(asking, this.#isCloudUnavailable ? 0 : undefined);
    const named = tokenInfos && comparePrincipals(tokenInfos.map(({ principal }) => principal));
    if (named) return named;

    // The cloud may be out of reach, and Google may not name a federated identity, but the cluster does.
    const users = this.isValid
      ? comparePrincipals(await Promise.all([userOf(access, this.token), userOf(access, token)]))
      : undefined;
    // Two sessions of one role can be two users, so only the cloud can tell that they are not one principal.
    if (users && (users.outcome === 'same' || cloud.read(token).signer === undefined)) return users;
    const late = comparePrincipals((await asking).map(({ principal }) => principal)) ?? users;
    if (late || !this.isValid) return late ?? { outcome: 'too-late' };
    throw new TfauthError('the cloud does not say whose the token is');
  }

  async #identify(target: Target): Promise<TokenInfo> {
    const { cloud, minter } = this.context;
    const tokenInfo = await minter.identify(this.token, target);
    this.#isKnownExpired ||= tokenInfo.expired;
    this.validUntil ??= minter.timing(cloud).expiryOf(tokenInfo);
    return tokenInfo;
  }
}

function comparePrincipals([theirs, ours]: readonly (Principal | undefined)[]): Comparison | undefined {
  if (!theirs || !ours) return undefined;
  return theirs.id === ours.id ? { outcome: 'same' } : { outcome: 'different', theirs, ours };
}
