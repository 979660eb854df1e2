import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../base/duration.ts';
import { messageOf, TfauthError } from '../base/errors.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Cloud } from '../clouds/cloud.ts';
import type { ClusterAccess } from '../clouds/cluster-api.ts';
import { isRefused } from './access.ts';
import type { Candidate } from './candidates.ts';
import { haveSameSigner } from './continuity.ts';
import { type Choice, type ChosenLogin, chooseLogin } from './identity.ts';
import type { Minter } from './minter.ts';
import { lifeLeft, type OriginalToken, type Served } from './original-token.ts';
import type { Timing } from './timing.ts';

export interface CredentialOptions {
  /** The provider block, for messages. */
  readonly label: string;
  readonly cloud: Cloud;
  readonly access: ClusterAccess | undefined;
  readonly original: OriginalToken | undefined;
  readonly candidates: readonly Candidate[];
  readonly strict: boolean;
  readonly knowsConfiguration: boolean;
  readonly minter: Minter;
  readonly reporter: Reporter;
}

/** A token to serve, or why there is no new one, with the best that is left. */
export type Supply =
  | { readonly served: Served; readonly problem?: string }
  | { readonly served?: undefined; readonly problem: string };

/** client-go gives some requests 32 seconds, the plugin's time included. */
const LONGEST_WAIT = 25 * SECOND;
/** How long to wait when there is another answer. client-go may ask within a TLS handshake, which gets 10 seconds. */
const PATIENCE = 8 * SECOND;
const LONGEST_PAUSE = 2 * SECOND;
/** A login that has not worked in this run is most likely wrong, and not worth the whole wait. */
const FIRST_ATTEMPTS = 3;

/** The life of one provider block's token: who renews it, and what to serve now. */
export class Credential {
  readonly timing: Timing;
  readonly original: OriginalToken | undefined;
  #choosing: Promise<Choice> | undefined;
  #chosen: { login: ChosenLogin; assumed: boolean; isWorse: boolean } | undefined;
  #hasGivenUp = false;

  constructor(private readonly options: CredentialOptions) {
    this.timing = options.minter.timing(options.cloud);
    this.original = options.original;
  }

  get login(): ChosenLogin | undefined {
    return this.#chosen?.login;
  }

  /** Nothing ties the login to the original token's principal. */
  get isAssumed(): boolean {
    return this.#chosen?.assumed === true;
  }

  /** tfauth has minted a token that can take the original's place. */
  get isProtected(): boolean {
    return this.#chosen?.isWorse === false;
  }

  /** Mints first, and falls back on a token that is still alive. With none, it keeps trying for a while. */
  async supply(): Promise<Supply> {
    const supply = await this.#persist();
    this.#hasGivenUp = !supply.served;
    return supply;
  }

  /** The long wait is spent once for each outage, or every request would time out in place of failing clearly. */
  async #persist(): Promise<Supply> {
    // Unlike the date, this clock stands still while the machine sleeps.
    const deadline = performance.now() + (this.#hasGivenUp ? PATIENCE : LONGEST_WAIT);
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#renewInTime(deadline - performance.now());
      } catch (error) {
        const [served, problem] = [this.#spare(), messageOf(error)];
        if (served) return { served, problem };
        const hasWorked = this.#chosen || this.original?.standing.state === 'died-in-run';
        const isLast = this.#hasGivenUp || (!hasWorked && attempt >= FIRST_ATTEMPTS);
        if (isLast || performance.now() + LONGEST_PAUSE > deadline) return { problem };
        await sleep(Math.min(250 * 2 ** attempt, LONGEST_PAUSE));
      }
    }
  }

  async #renewInTime(timeLeft: number): Promise<Supply> {
    const renewal = this.#renew();
    // A strict run must learn whether it is protected before it uses the original.
    const spare = this.options.strict && !this.#chosen ? undefined : this.#spare();
    if (spare && lifeLeft(spare) < 2 * PATIENCE) {
      // The spare would not survive the wait. The cloud is not late yet, so there is nothing to report.
      const early = await within(lifeLeft(spare) / 2, renewal);
      if (early || lifeLeft(spare) > 0) return early ?? { served: spare };
    }
    const supply = await within(spare && lifeLeft(spare) > 0 ? PATIENCE : timeLeft, renewal);
    if (!supply) throw new TfauthError('the cloud did not answer in time');
    return supply;
  }

  async #renew(): Promise<Supply> {
    this.#choosing ??= this.#choose().catch((error) => {
      this.#choosing = undefined;
      throw error;
    });
    const choice = await this.#choosing;
    const original = this.#aliveOriginal();
    if ('refusal' in choice)
      return original ? { served: original, problem: choice.refusal } : { problem: choice.refusal };
    if (original && !this.isProtected && lifeLeft(original) > this.timing.pause)
      return { served: original, problem: `the cluster refuses the identity of ${choice.login.label}` };

    const { minter } = this.options;
    const served = await minter.obtain(choice.login.target);
    if (lifeLeft(served) <= 0)
      throw new TfauthError('the cloud gave a token that had already expired. Check the clock');
    minter.keepFresh(choice.login.target);
    return { served };
  }

  async #choose(): Promise<Choice> {
    const choice = await this.#inquire();
    if ('refusal' in choice) return choice;
    const { token } = await this.options.minter.obtain(choice.login.target);
    const isWorse = await this.#isWorseThanOriginal(choice.login, token);
    if (choice.assumed) await this.#announce(choice.login, token);
    this.#chosen = { ...choice, isWorse };
    return choice;
  }

  async #inquire(): Promise<Choice> {
    const { original, candidates, strict, knowsConfiguration } = this.options;
    const anyTarget = candidates.find(({ target }) => target)?.target;
    if (anyTarget) await original?.learnExpiry(anyTarget);
    const ask = () =>
      chooseLogin({
        original: original && { ...original.standing, compare: (target) => original.compareWith(target) },
        candidates,
        strict,
        knowsConfiguration,
      });
    const wasAlive = original?.isAlive;
    const choice = await ask();
    // Comparing principals is how a token that looked alive turns out to be dead.
    return original?.isAlive === wasAlive ? choice : ask();
  }

  /** A stored token may be another role's, and a name that was pinned or guessed may be wrong. Only the cluster can tell. */
  async #isWorseThanOriginal(login: ChosenLogin, token: string): Promise<boolean> {
    const { cloud, access } = this.options;
    const original = this.#aliveOriginal();
    const isNameSure = login.role === 'traced' || login.target.cluster.name === undefined;
    if (!original || (isNameSure && haveSameSigner(cloud, original.token, token))) return false;
    return (await isRefused(access, token)) && !(await isRefused(access, original.token));
  }

  async #announce(login: ChosenLogin, token: string): Promise<void> {
    const { minter, reporter, label } = this.options;
    const standing = await within(PATIENCE, minter.identify(token, login.target)).catch(() => undefined);
    const who = standing?.principal
      ? `${standing.principal.label}, from ${login.label}`
      : `the identity of ${login.label}`;
    reporter.note(`${label} has ${this.original ? 'a dead token' : 'no credentials'}; minting as ${who}`);
  }

  /** The last minted token while it lives, else the original while that does. */
  #spare(): Served | undefined {
    const minted = this.login && this.isProtected ? this.options.minter.cached(this.login.target) : undefined;
    return minted && lifeLeft(minted) > 0 ? minted : this.#aliveOriginal();
  }

  #aliveOriginal(): OriginalToken | undefined {
    return this.original?.isAlive ? this.original : undefined;
  }
}

/** Undefined once the time is up. The work goes on, so that a later request finds it done. */
async function within<Result>(time: number, work: Promise<Result>): Promise<Result | undefined> {
  const timer = new AbortController();
  try {
    return await Promise.race([work, sleep(Math.max(time, 0), undefined, { signal: timer.signal })]);
  } finally {
    timer.abort();
  }
}
