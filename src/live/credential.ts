import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../base/duration.ts';
import { messageOf, TfauthError } from '../base/errors.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Cloud, Principal } from '../clouds/cloud.ts';
import type { Candidate } from './candidates.ts';
import { type Choice, type Comparison, chooseLogin, type Original } from './identity.ts';
import type { LiveToken, Minter, Target } from './minter.ts';
import type { Timing } from './timing.ts';

export interface CredentialOptions {
  /** The provider block, for messages. */
  readonly label: string;
  readonly cloud: Cloud;
  readonly original: string | undefined;
  readonly candidates: readonly Candidate[];
  readonly isStored: boolean;
  readonly startedAt: number;
  readonly strict: boolean;
  readonly knowsConfiguration: boolean;
  readonly minter: Minter;
  readonly reporter: Reporter;
  /** Whether the cluster answers this token with a 401. */
  isRefused(token: string): Promise<boolean>;
  /** The user that the cluster takes this token for, if it says. */
  userOf(token: string): Promise<string | undefined>;
}

export interface Served {
  readonly token: string;
  readonly issuedAt?: number | undefined;
  readonly diesAt: number | undefined;
}

/** A token to serve, or why there is no new one, with the best that is left. */
export type Supply =
  | { readonly served: Served; readonly problem?: string }
  | { readonly served?: undefined; readonly problem: string };

/** client-go gives some requests 32 seconds, the plugin's time included. */
const LONGEST_WAIT = 25 * SECOND;
const PATIENCE = 10 * SECOND;

/** The life of one provider block's token: who renews it, and what to serve now. */
export class Credential {
  readonly timing: Timing;
  #original: Served | undefined;
  #isDeadByCloud = false;
  #choice: Choice | undefined;
  #choosing: Promise<Choice> | undefined;
  #isOriginalPreferred = false;

  constructor(private readonly options: CredentialOptions) {
    const { cloud, original, minter } = options;
    this.timing = minter.timing(cloud);
    const facts = original ? cloud.read(original) : {};
    this.#original = original
      ? { token: original, issuedAt: facts.issuedAt, diesAt: this.timing.deathOf(facts) }
      : undefined;
  }

  get original(): Served | undefined {
    return this.#original;
  }

  get login(): (Candidate & { readonly target: Target }) | undefined {
    return this.#choice && 'login' in this.#choice ? this.#choice.login : undefined;
  }

  /** Nothing ties the login to the original token's principal. */
  get isAssumed(): boolean {
    return this.#choice !== undefined && 'login' in this.#choice && this.#choice.assumed;
  }

  /** Mints first, and falls back on a token that is still alive. With none, it keeps trying for a while. */
  async supply(): Promise<Supply> {
    const deadline = Date.now() + LONGEST_WAIT;
    for (let attempt = 1; ; attempt++) {
      const spare = this.#spare();
      const patience = spare
        ? Math.min(PATIENCE, Math.max(SECOND, lifeLeft(spare) / 2))
        : deadline - Date.now();
      try {
        return await within(patience, this.#renew());
      } catch (error) {
        // A login that has worked is worth waiting for; one that never has is most likely wrong.
        const attempts =
          this.login && this.options.minter.cached(this.login.target) ? Number.POSITIVE_INFINITY : 3;
        const served = this.#spare();
        if (served) return { served, problem: messageOf(error) };
        if (attempt >= attempts || Date.now() + 2 * SECOND > deadline) return { problem: messageOf(error) };
        await sleep(Math.min(250 * 2 ** attempt, 2 * SECOND));
      }
    }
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
    if (original && this.#isOriginalPreferred && lifeLeft(original) > this.timing.pause) {
      return { served: original, problem: `the cluster refuses the identity of ${choice.login.label}` };
    }
    const served = await this.options.minter.obtain(choice.login.target);
    if (lifeLeft(served) <= 0) throw new TfauthError('the cloud gave a token that had already expired');
    return { served };
  }

  async #choose(): Promise<Choice> {
    const { candidates, strict, knowsConfiguration, minter, cloud } = this.options;
    await this.#learnExpiry();
    const inquire = (original: Original) =>
      chooseLogin({
        original,
        candidates,
        strict,
        knowsConfiguration,
        compare: (target) => this.#compare(target),
      });
    const original = this.#standing();
    // Comparing principals is how a token that looked alive turns out to be dead.
    const choice = await inquire(original).catch((error) => {
      if (this.#standing().state === original.state) throw error;
      return inquire(this.#standing());
    });
    if ('login' in choice) {
      const minted = await minter.obtain(choice.login.target);
      const alive = this.#aliveOriginal();
      const isEquivalent =
        alive && choice.login.role === 'traced' && sameSigner(cloud, alive.token, minted.token);
      this.#isOriginalPreferred =
        Boolean(alive) && !isEquivalent && (await this.options.isRefused(minted.token));
      if (choice.assumed) await this.#announce(choice.login, minted);
    }
    this.#choice = choice;
    return choice;
  }

  /** Some tokens do not say when they expire. */
  async #learnExpiry(): Promise<void> {
    const target = this.options.candidates.find((candidate) => candidate.target)?.target;
    if (this.#original && this.#original.diesAt === undefined && target) {
      await this.#identifyOriginal(this.#original, target).catch(async () => {
        this.#isDeadByCloud = await this.options.isRefused(this.#original?.token ?? '');
      });
    }
  }

  async #identifyOriginal(original: Served, target: Target) {
    const standing = await this.options.minter.identify(original.token, target);
    this.#isDeadByCloud = standing.dead;
    this.#original = { ...original, diesAt: original.diesAt ?? this.timing.deathOf(standing) };
    return standing;
  }

  async #compare(target: Target): Promise<Comparison> {
    const { minter, cloud } = this.options;
    const original = this.#original;
    const { token } = await minter.obtain(target);
    if (original && sameSigner(cloud, original.token, token)) return { same: true };
    const [theirs, ours] = await Promise.all([
      original && this.#identifyOriginal(original, target),
      minter.identify(token, target),
    ]);
    if (theirs?.principal && ours.principal) return comparePrincipals(theirs.principal, ours.principal);
    // Google may not name a federated identity, but the cluster does.
    const { userOf } = this.options;
    const [theirUser, ourUser] = await Promise.all([original && userOf(original.token), userOf(token)]);
    if (!theirUser || !ourUser) throw new TfauthError('the cloud does not say whose the token is');
    return comparePrincipals({ id: theirUser, label: theirUser }, { id: ourUser, label: ourUser });
  }

  #standing(): Original {
    const { isStored, startedAt } = this.options;
    const original = this.#original;
    if (!original) return { state: 'absent', isStored };
    // An issue time is rounded down to the second.
    const isOlder = original.issuedAt !== undefined && original.issuedAt < startedAt - SECOND;
    const diedAt = Math.min(
      original.diesAt ?? 0,
      this.#isDeadByCloud && lifeLeft(original) > 0 ? 0 : Number.POSITIVE_INFINITY,
    );
    const death = diedAt > startedAt ? 'died-in-run' : 'dead-from-start';
    return { state: this.#aliveOriginal() ? 'alive' : death, isStored: isStored || isOlder };
  }

  #aliveOriginal(): Served | undefined {
    return this.#original && !this.#isDeadByCloud && lifeLeft(this.#original) > 0
      ? this.#original
      : undefined;
  }

  /** The longer-lived of the tokens at hand. */
  #spare(): Served | undefined {
    const minted =
      this.login && !this.#isOriginalPreferred ? this.options.minter.cached(this.login.target) : undefined;
    return minted && lifeLeft(minted) > 0 ? minted : this.#aliveOriginal();
  }

  async #announce(login: Candidate & { readonly target: Target }, minted: LiveToken): Promise<void> {
    const { minter, reporter, label } = this.options;
    const standing = await within(PATIENCE, minter.identify(minted.token, login.target)).catch(
      () => undefined,
    );
    const who = standing?.principal
      ? `${standing.principal.label}, from ${login.label}`
      : `the identity of ${login.label}`;
    reporter.note(`${label} has ${this.#original ? 'a dead token' : 'no credentials'}; minting as ${who}`);
  }
}

function lifeLeft({ diesAt }: Served): number {
  return (diesAt ?? Number.POSITIVE_INFINITY) - Date.now();
}

function comparePrincipals(theirs: Principal, ours: Principal): Comparison {
  return theirs.id === ours.id ? { same: true } : { same: false, theirs, ours };
}

function sameSigner(cloud: Cloud, a: string, b: string): boolean {
  const { signer } = cloud.read(a);
  return a === b || (signer !== undefined && signer === cloud.read(b).signer);
}

/** The work goes on after the time is up, so that a later request finds it done. */
async function within<Result>(time: number, work: Promise<Result>): Promise<Result> {
  const timer = new AbortController();
  const late = sleep(time, undefined, { signal: timer.signal }).then(() => {
    throw new TfauthError('the cloud did not answer in time');
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    timer.abort();
  }
}
