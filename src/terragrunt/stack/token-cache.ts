import { SECOND } from '../../base/duration.ts';
import type { MintedToken } from '../../clouds/cloud.ts';

interface Claim {
  readonly run: string;
  readonly settled: Promise<void>;
  settle(): void;
}

/** A claim to mint lasts a little longer than a unit waits for its cloud. */
const CLAIM_LIFETIME = 25 * SECOND;

/** The tokens that units share. A key stands for one whole identity, and only one unit mints for it at a time. */
export class TokenCache {
  readonly #tokens = new Map<string, MintedToken>();
  readonly #claims = new Map<string, Claim>();
  readonly #folderBound = new Set<string>();

  /** Returns undefined if the caller must mint. If the unit that was minting fails, every waiting unit mints its own. */
  async take(run: string, key: string, since: number): Promise<MintedToken | undefined> {
    const ready = this.#newerThan(key, since);
    if (ready || this.#folderBound.has(key)) return ready;
    const claim = this.#claims.get(key);
    if (!claim) return void this.#claim(run, key);
    await claim.settled;
    return this.#newerThan(key, since);
  }

  /** Stores a minted token. A unit gives none when it failed to mint. */
  give(run: string, key: string, token: MintedToken | undefined): void {
    if (token?.folderBound) {
      // The key leaves out the folder, so in another unit it may mean another principal.
      this.#folderBound.add(key);
      this.#tokens.delete(key);
    } else if (token && !this.#folderBound.has(key)) {
      this.#tokens.set(key, token);
    }
    const claim = this.#claims.get(key);
    if (token || claim?.run === run) claim?.settle();
  }

  /** Lets other units stop waiting for one whose process has ended. */
  releaseClaims(run: string): void {
    for (const claim of this.#claims.values()) if (claim.run === run) claim.settle();
  }

  #newerThan(key: string, since: number): MintedToken | undefined {
    const token = this.#tokens.get(key);
    return token && token.issuedAt > since && token.expiresAt > Date.now() ? token : undefined;
  }

  #claim(run: string, key: string): void {
    let resolve = () => {};
    const settled = new Promise<void>((done) => {
      resolve = done;
    });
    const settle = () => {
      clearTimeout(timer);
      this.#claims.delete(key);
      resolve();
    };
    const timer = setTimeout(settle, CLAIM_LIFETIME).unref();
    this.#claims.set(key, { run, settled, settle });
  }
}
