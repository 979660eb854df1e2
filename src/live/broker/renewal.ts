import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../../base/duration.ts';
import { messageOf, TfauthError } from '../../base/errors.ts';
import type { Reporter } from '../../base/reporter.ts';
import { waitAtMost } from '../../base/timeout.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { LoginEndedError } from '../../clouds/login.ts';
import { clockProblem } from '../../kubernetes/clock.ts';
import { type Choice, type ChoiceOptions, type ChosenIdentity, chooseIdentity } from './identity.ts';
import type { Minter, Timing } from './minter.ts';
import { lifeLeft, type OriginalToken, type ServedToken } from './original-token.ts';
import { tryAsking } from './principal-check.ts';
import { probe } from './probe.ts';
import { decideReplacement, type Replacement, type ReplacementOptions } from './replacement.ts';

export interface RenewalOptions extends ChoiceOptions, ReplacementOptions {
  /** Names the provider block in messages. */
  readonly label: string;
  readonly cloud: Cloud;
  readonly minter: Minter;
  readonly reporter: Reporter;
}

/** The token to serve. `problem` says why there is no new one, and `served` is then the fallback, if any. */
export type TokenResult =
  | { readonly served: ServedToken; readonly problem?: string | undefined }
  | { readonly served?: undefined; readonly problem: string };

/** client-go gives some requests 32 seconds, the plugin's time included. */
const LONGEST_WAIT = 25 * SECOND;
/** The wait while a fallback exists. client-go may ask within a TLS handshake, which gets 10 seconds. */
const TIMEOUT = 8 * SECOND;
const LONGEST_PAUSE = 2 * SECOND;
/** An identity that has never worked in this run is probably wrong, so it gets only this many tries. */
const FIRST_TRIES = 3;

/** Decides which token one provider block gets: its original, or a new one minted as the same principal. */
export class Renewal {
  readonly timing: Timing;
  readonly original: OriginalToken | undefined;
  #choosing: Promise<Choice> | undefined;
  #chosen: { identity: ChosenIdentity; assumed: boolean } | undefined;
  #replacement: Replacement | undefined;
  #clockProblem: Promise<string | undefined> | undefined;
  #lastCallFailed = false;

  constructor(private readonly options: RenewalOptions) {
    this.timing = options.minter.timing(options.cloud);
    this.original = options.original;
  }

  get identity(): ChosenIdentity | undefined {
    return this.#chosen?.identity;
  }

  /** True when nothing proves that the identity is the original token's principal. */
  get isAssumed(): boolean {
    return this.#chosen?.assumed === true;
  }

  /** True once tfauth has minted a token that can replace the original, now or when that expires. */
  get isProtected(): boolean {
    const replacement = this.#replacement;
    return replacement?.when === 'later' ? !replacement.isRefused : replacement?.when === 'now';
  }

  /** Mints a token. If that fails, returns one that is still valid, or with none, keeps trying for a while. */
  async getToken(): Promise<TokenResult> {
    const result = await this.#renewWithRetries();
    this.#lastCallFailed = !result.served;
    return result;
  }

  /** Only an outage's first call waits long, or every request would time out instead of failing clearly. */
  async #renewWithRetries(): Promise<TokenResult> {
    // Unlike the date, this clock stands still while the machine sleeps.
    const deadline = performance.now() + (this.#lastCallFailed ? TIMEOUT : LONGEST_WAIT);
    for (let tries = 1; ; tries++) {
      try {
        return await this.#renewInTime(deadline - performance.now());
      } catch (error) {
        const [served, problem] = [this.#fallback(), messageOf(error)];
        if (served) return { served, problem: await this.#withClockProblem(problem, served) };
        const hasWorked = this.#chosen || this.original?.state === 'expired-in-run';
        const isHopeless = error instanceof LoginEndedError || (!hasWorked && tries >= FIRST_TRIES);
        const isLast = this.#lastCallFailed || isHopeless;
        if (isLast || performance.now() + LONGEST_PAUSE > deadline) return { problem };
        await sleep(Math.min(250 * 2 ** tries, LONGEST_PAUSE));
      }
    }
  }

  /** Adds a wrong system clock to the problem, because a cloud that refuses a login for its date may not say so. */
  async #withClockProblem(problem: string, { token }: ServedToken): Promise<string> {
    if (this.#chosen) return problem;
    this.#clockProblem ??= probe(this.options.access, token).then(clockProblem);
    const clock = await waitAtMost(SECOND, this.#clockProblem);
    return clock ? `${problem.replace(/\.$/, '')}. Also, ${clock}` : problem;
  }

  async #renewInTime(timeLeft: number): Promise<TokenResult> {
    const renewing = this.#renew();
    // A strict run must learn whether it is protected before it uses the original.
    const fallback = this.options.strict && !this.#chosen ? undefined : this.#fallback();
    if (fallback && lifeLeft(fallback) < 2 * TIMEOUT) {
      // The fallback would expire during the full wait. The cloud is not late yet, so there is no problem to report.
      const early = await waitAtMost(lifeLeft(fallback) / 2, renewing);
      if (early || lifeLeft(fallback) > 0) return early ?? { served: fallback };
    }
    const result = await waitAtMost(fallback && lifeLeft(fallback) > 0 ? TIMEOUT : timeLeft, renewing);
    if (!result) throw new TfauthError('the cloud did not answer in time');
    return result;
  }

  async #renew(): Promise<TokenResult> {
    this.#choosing ??= this.#choose().catch((error) => {
      this.#choosing = undefined;
      throw error;
    });
    const choice = await this.#choosing;
    const original = this.#validOriginal();
    if ('refusal' in choice)
      return original ? { served: original, problem: choice.refusal } : { problem: choice.refusal };

    const { minter } = this.options;
    const replacement = this.#replacement;
    // Ask the cluster too, because a token is refused before its expiry once its cloud session ends.
    if (
      replacement?.when === 'later' &&
      original &&
      lifeLeft(original) > this.timing.pause &&
      (await original.isAccepted())
    ) {
      minter.keepFresh(choice.identity.target);
      return { served: original, problem: replacement.problem };
    }
    const served = await minter.obtain(choice.identity.target);
    if (lifeLeft(served) <= 0)
      throw new TfauthError('the cloud gave a token that had already expired. Check the clock');
    minter.keepFresh(choice.identity.target);
    return { served };
  }

  async #choose(): Promise<Choice> {
    const choice = await this.#findIdentity();
    if ('refusal' in choice) return choice;
    const { identity } = choice;
    const { token } = await this.options.minter.obtain(identity.target);
    const replacement = await decideReplacement(this.options, identity, token);
    if (replacement.when === 'never') return { refusal: replacement.problem };
    if (choice.assumed && !(replacement.when === 'later' && replacement.isRefused))
      await this.#announce(identity, token);
    this.#chosen = choice;
    this.#replacement = replacement;
    return choice;
  }

  async #findIdentity(): Promise<Choice> {
    const { original, candidates } = this.options;
    const anyTarget = candidates.find(({ target }) => target)?.target;
    if (anyTarget) await original?.learnExpiry(anyTarget);
    const wasValid = original?.isValid;
    const choice = await chooseIdentity(this.options);
    // Comparing principals can reveal that the original has expired, which changes the choice.
    return original?.isValid === wasValid ? choice : chooseIdentity(this.options);
  }

  async #announce(identity: ChosenIdentity, token: string): Promise<void> {
    const { minter, reporter, label } = this.options;
    const tokenInfo = await tryAsking(minter.identify(token, identity.target), TIMEOUT);
    const who = tokenInfo?.principal
      ? `${tokenInfo.principal.label}, from ${identity.label}`
      : `the identity of ${identity.label}`;
    reporter.note(`${label} has ${this.original ? 'an expired token' : 'no credentials'}; minting as ${who}`);
  }

  /** A token that is still valid: the last minted one or the original, preferring whichever is in use. */
  #fallback(): ServedToken | undefined {
    const cached =
      this.identity && this.isProtected ? this.options.minter.cached(this.identity.target) : undefined;
    const [minted, original] = [cached && lifeLeft(cached) > 0 ? cached : undefined, this.#validOriginal()];
    return this.#replacement?.when === 'later' ? (original ?? minted) : (minted ?? original);
  }

  #validOriginal(): OriginalToken | undefined {
    return this.original?.isValid ? this.original : undefined;
  }
}
