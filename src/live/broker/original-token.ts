import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { waitAtMost } from '../../base/timeout.ts';
import type { Cloud, Principal, TokenInfo } from '../../clouds/cloud.ts';
import { clientOf } from '../../clouds/registry.ts';
import type { ClusterAccess } from '../../kubernetes/api.ts';
import type { Comparison, Original } from './identity.ts';
import type { Minter, Target } from './minter.ts';
import { haveSameSigner, IDENTIFY_TIMEOUT } from './principal-check.ts';
import { isRefused, userOf } from './probe.ts';

export interface ServedToken {
  readonly token: string;
  readonly issuedAt?: number | undefined;
  /** Undefined for a token that does not say, until its cloud has. */
  readonly validUntil: number | undefined;
}

export function lifeLeft({ validUntil }: ServedToken): number {
  return (validUntil ?? Number.POSITIVE_INFINITY) - Date.now();
}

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
  #isCloudSilent = false;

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

  get standing(): Pick<Original, 'state' | 'isStored'> {
    const { issuedAt, validUntil = 0, isValid } = this;
    const { attempt } = this.context;
    // With no phase, Terraform may have been using the token for any length of time.
    if (!attempt) return { state: isValid ? 'valid' : 'expired-in-run', isStored: false };
    // An issue time is rounded down to the second.
    const isOlder = issuedAt !== undefined && issuedAt < attempt.startedAt - SECOND;
    const isStored = attempt.usesStoredTokens || isOlder;
    if (isValid) return { state: 'valid', isStored };
    const diedInRun = validUntil > attempt.startedAt && validUntil <= Date.now();
    return { state: diedInRun ? 'expired-in-run' : 'expired-at-start', isStored };
  }

  /** A token that states its expiry dies by the cluster's clock, which this machine's is `skew` ahead of. */
  allowForSkew(skew: number): void {
    const { cloud, minter } = this.context;
    const stated = minter.timing(cloud).expiryOf(cloud.read(this.token));
    if (stated !== undefined) this.validUntil = stated + skew;
  }

  /** True unless the cluster refuses it, after which it counts as dead. */
  async isAccepted(): Promise<boolean> {
    if (await isRefused(this.context.access, this.token)) this.#isKnownExpired = true;
    return !this.#isKnownExpired;
  }

  /** For a token that does not say when it expires: asks the cloud, and failing that, the cluster. */
  async learnExpiry(target: Target): Promise<void> {
    if (this.validUntil !== undefined) return;
    // The time that the client takes to load is not the cloud's.
    await clientOf(target.cloud);
    this.#isCloudSilent = !(await waitAtMost(IDENTIFY_TIMEOUT, this.#identify(target)).catch(
      () => undefined,
    ));
    if (this.#isCloudSilent) await this.isAccepted();
  }

  async compareWith(target: Target): Promise<Comparison> {
    const { cloud, access, minter } = this.context;
    const { token } = await minter.obtain(target);
    if (haveSameSigner(cloud, this.token, token)) return { outcome: 'same' };
    const asking = Promise.all([this.#identify(target), minter.identify(token, target)]);
    const tokenInfos = await waitAtMost(this.#isCloudSilent ? 0 : IDENTIFY_TIMEOUT, asking).catch(
      () => undefined,
    );
    const named = tokenInfos && compare(tokenInfos.map(({ principal }) => principal));
    if (named) return named;

    // The cloud may be out of reach, and Google may not name a federated identity, but the cluster does.
    const users = this.isValid
      ? compare(await Promise.all([userOf(access, this.token), userOf(access, token)]))
      : undefined;
    // Two sessions of one role can be two users, so only the cloud can tell that they are not one principal.
    if (users && (users.outcome === 'same' || cloud.read(token).signer === undefined)) return users;
    const late = compare((await asking).map(({ principal }) => principal)) ?? users;
    if (late || !this.isValid) return late ?? { outcome: 'too-late' };
    throw new TfauthError('the cloud does not say whose the token is');
  }

  async #identify(target: Target): Promise<TokenInfo> {
    const { cloud, minter } = this.context;
    const standing = await minter.identify(this.token, target);
    this.#isKnownExpired ||= standing.expired;
    this.validUntil ??= minter.timing(cloud).expiryOf(standing);
    return standing;
  }
}

function compare([theirs, ours]: readonly (Principal | undefined)[]): Comparison | undefined {
  if (!theirs || !ours) return undefined;
  return theirs.id === ours.id ? { outcome: 'same' } : { outcome: 'different', theirs, ours };
}
