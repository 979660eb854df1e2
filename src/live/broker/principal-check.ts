import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { waitAtMost } from '../../base/timeout.ts';
import type { Cloud, Principal } from '../../clouds/cloud.ts';

/**
 * Checks that an identity keeps giving the same principal. Profiles and key files are read again for each token, and
 * the user may log in as somebody else while Terraform runs.
 */
export class PrincipalCheck {
  #last: string | undefined;
  #principal: Principal | undefined;

  constructor(
    private readonly cloud: Cloud,
    private readonly identify: (token: string) => Promise<Principal | undefined>,
  ) {}

  /** Rejects unless the token stands for the same principal as those before it. */
  async admit(token: string): Promise<void> {
    if (this.#last && !haveSameSigner(this.cloud, this.#last, token)) await this.#compare(this.#last, token);
    this.#last = token;
    // Ask now, in the background, because a cloud will not say whose a token was once it has expired.
    this.#learn(token).catch(() => {});
  }

  async #learn(token: string): Promise<Principal | undefined> {
    if (this.#principal) return this.#principal;
    const principal = await this.identify(token);
    this.#principal ??= principal;
    return this.#principal;
  }

  async #compare(last: string, token: string): Promise<void> {
    // An opaque token differs every time, so it is rejected only if the cloud names another principal.
    const needsProof = this.cloud.read(token).signer !== undefined;
    const asking = Promise.all([this.#learn(last), this.identify(token)]);
    const [before, now] = (await (needsProof ? asking : tryAsking(asking))) ?? [];
    if (before && now && before.id !== now.id) {
      throw new TfauthError(
        `the cloud login has changed from ${before.label} to ${now.label}. Log in as the first again`,
      );
    }
    if (needsProof && !(before && now)) {
      throw new TfauthError(
        'the cloud login has new keys, and the cloud does not say whether they are the same principal. ' +
          'Run the command again',
      );
    }
  }
}

/** Proves that two tokens stand for one principal, with no call to the cloud, even when one has expired. */
export function haveSameSigner(cloud: Cloud, a: string, b: string): boolean {
  const { signer } = cloud.read(a);
  return a === b || (signer !== undefined && signer === cloud.read(b).signer);
}

/** Returns undefined if the cloud fails or is slow to identify a token. It is for callers that can go on without. */
export function tryAsking<Result>(answer: Promise<Result>, time = 3 * SECOND): Promise<Result | undefined> {
  return waitAtMost(time, answer).catch(() => undefined);
}
