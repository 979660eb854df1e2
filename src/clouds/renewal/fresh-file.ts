import { statSync, utimesSync } from 'node:fs';
import { MINUTE, SECOND } from '../../base/duration.ts';
import { messageOf, orUndefined } from '../../base/errors.ts';
import { writeAtomically } from '../../base/files/index.ts';
import { CLOUD_TIMEOUT } from '../../base/timeout.ts';
import { endOf, hasEnded } from '../assertion.ts';
import { OtherIdentityError } from '../issuer.ts';
import { claimedTime, jwtClaims } from '../jwt.ts';
import { SEES_READS } from '../private-file.ts';
import { type AssertionFile, readFile } from './files.ts';
import { pauseAfter } from './ride-out.ts';

export interface FreshFileOptions extends Pick<AssertionFile, 'format'> {
  /** The private file. */
  readonly path: string;
  /** The pipeline's own file, which is never written, and what it held when it was copied. */
  readonly original?: { readonly path: string; readonly text: string };
  renew(assertion: string, signal: AbortSignal): Promise<string>;
  onRenewed(): void;
  /** Called once, if the assertion has ended and no other can be had. */
  onEnded(problem: string): void;
}

const POLL_INTERVAL = SECOND / 2;
const SHORTEST_TIMEOUT = 2 * SECOND;

/** A private file whose assertion is renewed at half its life, which leaves the other half to ride out a fault. */
export class FreshFile {
  #text = '';
  #originalText: string | undefined;
  #life = 0;
  #dueAt = Infinity;
  #failures = 0;
  #problem: string | undefined;
  #isAsking = false;
  #hasWarned = false;
  /** Something else rotates the assertion, so tfauth steps in only if that stops. */
  #isRotated = false;
  #lastReadAt = 0;

  /** `isNew` says that the pipeline has only just issued the assertion. */
  constructor(
    private readonly options: FreshFileOptions,
    text: string,
    isNew: boolean,
  ) {
    this.#originalText = options.original?.text;
    this.#write(text, isNew);
  }

  /** Goes on until the process ends, and does not keep it running. */
  keepFresh(): NodeJS.Timeout {
    return setInterval(() => void this.check(), POLL_INTERVAL).unref();
  }

  /** Whether another program has come for the assertion since this time, and had it thanks to tfauth alone. */
  wasReadSince(time: number): boolean {
    this.#noteReads();
    return SEES_READS && !this.#isRotated && this.#lastReadAt > time;
  }

  /** Takes up what others have written, and renews the assertion if it is due. It never rejects. */
  async check(): Promise<void> {
    try {
      this.#noteReads();
      this.#followOthers();
      if (!this.#isAsking && Date.now() >= this.#dueAt) await this.#renew();
    } catch (error) {
      this.#problem = messageOf(error);
      const pause = pauseAfter(++this.#failures, error, this.#life / 20);
      this.#dueAt = error instanceof OtherIdentityError ? Infinity : Date.now() + pause;
    }
    if (this.#problem === undefined || this.#hasWarned || !hasEnded(this.#assertion)) return;
    this.#hasWarned = true;
    this.options.onEnded(this.#problem);
  }

  get #assertion(): string {
    return this.options.format.read(this.#text);
  }

  /** A program of the run that rotates the assertion writes to the private file, and any other to the original. */
  #followOthers(): void {
    const { path, original } = this.options;
    const changed = (file: string | undefined, known: string | undefined) => {
      const text = file && readFile(file);
      // A file is empty for a moment while it is written.
      return text && text !== known ? text : undefined;
    };
    const [theirs, ours] = [changed(original?.path, this.#originalText), changed(path, this.#text)];
    if (theirs ?? ours) this.#isRotated = true;
    if (theirs) this.#write(theirs, false);
    else if (ours) this.#adopt(ours, false);
    this.#originalText = theirs ?? this.#originalText;
  }

  async #renew(): Promise<void> {
    const { renew, format, onRenewed } = this.options;
    const before = this.#text;
    // A request that hangs must leave time for others before the assertion ends.
    const timeout = Math.min(Math.max(this.#life / 8, SHORTEST_TIMEOUT), CLOUD_TIMEOUT);
    this.#isAsking = true;
    const fresh = await renew(this.#assertion, AbortSignal.timeout(Math.round(timeout))).finally(() => {
      this.#isAsking = false;
    });
    if (this.#text !== before) return;
    this.#write(format.write(before, fresh), true);
    onRenewed();
  }

  #write(text: string, isNew: boolean): void {
    this.#noteReads();
    writeAtomically(this.options.path, text, 0o600);
    this.#takeAccessTime();
    this.#adopt(text, isNew);
  }

  #noteReads(): void {
    this.#lastReadAt = this.#takeAccessTime() || this.#lastReadAt;
  }

  /** Most file systems record only the first read after a write, unless the time is set back. */
  #takeAccessTime(): number | undefined {
    return orUndefined(() => {
      const { atimeMs, mtime } = statSync(this.options.path);
      if (SEES_READS && atimeMs > 0) utimesSync(this.options.path, 0, mtime);
      return atimeMs;
    });
  }

  #adopt(text: string, isNew: boolean): void {
    this.#text = text;
    const now = Date.now();
    const end = endOf(this.#assertion) ?? Infinity;
    const life = end - (claimedTime(jwtClaims(this.#assertion).iat) ?? now);
    this.#life = life > 0 ? life : MINUTE;
    // A new assertion that seems to have ended, or to outlive its life, shows that this machine's clock is wrong.
    const left = isNew && end <= now ? this.#life : Math.min(end - now, this.#life);
    const wait = left - this.#life / (this.#isRotated ? 10 : 2);
    // An issuer may give an old assertion from its cache.
    this.#dueAt = Number.isFinite(end) ? now + (isNew ? Math.max(wait, this.#life / 20) : wait) : Infinity;
    this.#failures = 0;
    this.#problem = undefined;
  }
}
