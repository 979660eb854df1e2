import type { Writable } from 'node:stream';
import { SECOND } from '../../base/duration.ts';
import { startsError, withoutEscapes } from '../../terraform/output/line-reader.ts';

/** Resolves when there is room for more. Once the reader has gone, output is dropped, so that Terraform can finish. */
export function forward(target: Writable, chunk: Uint8Array): Promise<void> | undefined {
  let written = () => {};
  if (target.destroyed || target.write(chunk, () => written())) return undefined;
  return new Promise((resolve) => {
    written = resolve;
  });
}

const MAX_HELD_BYTES = 4 * 1024 * 1024;
const MAX_HOLD_TIME = 10 * SECOND;
/** How much of a line to search for "Error", which follows colour codes and the border of a box. */
const LINE_HEAD = 80;
const JSON_ERROR = '{"@level":"error"';

/**
 * Holds back Terraform's errors (on stderr, or on stdout under `-json`) until tfauth has read them all, so that the
 * user is not shown an error about the override. The output before the first error passes at once.
 */
export class ErrorBuffer {
  /** The end of the last chunk, where it may be the beginning of an error in JSON. */
  #undecided = Buffer.alloc(0);
  #held: Buffer[] | undefined;
  #heldBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #mayHold: boolean;

  constructor(
    private readonly target: Writable,
    holds: boolean,
    private readonly isJson = false,
  ) {
    this.#mayHold = holds;
  }

  get isHolding(): boolean {
    return this.#held !== undefined;
  }

  write(next: Buffer): Promise<void> | undefined {
    const chunk = this.#undecided.length > 0 ? Buffer.concat([this.#undecided, next]) : next;
    this.#undecided = Buffer.alloc(0);
    if (this.#held) {
      this.#held.push(chunk);
      this.#heldBytes += chunk.length;
      return this.#heldBytes > MAX_HELD_BYTES ? this.release() : undefined;
    }
    if (!this.#mayHold) return forward(this.target, chunk);
    const start = this.isJson ? chunk.indexOf(JSON_ERROR) : errorOffset(chunk);
    if (start === -1) {
      const decided = this.isJson ? decidedLength(chunk) : chunk.length;
      this.#undecided = Buffer.from(chunk.subarray(decided));
      return forward(this.target, chunk.subarray(0, decided));
    }
    this.#held = [chunk.subarray(start)];
    this.#timer = setTimeout(() => this.release(), MAX_HOLD_TIME).unref();
    return start > 0 ? forward(this.target, chunk.subarray(0, start)) : undefined;
  }

  /** Holds back all further output, until the result is called or the output is released or taken. */
  holdAll(): () => void {
    clearTimeout(this.#timer);
    this.#held ??= [this.#undecided];
    this.#undecided = Buffer.alloc(0);
    return () => {
      const mayHold = this.#mayHold;
      const held = this.take();
      this.#mayHold = mayHold;
      this.#heldBytes = 0;
      if (held.length > 0) void this.write(held);
    };
  }

  /** Terraform has ended, so the errors are now held with no time limit. */
  end(): void {
    clearTimeout(this.#timer);
  }

  release(target = this.target): Promise<void> | undefined {
    const held = this.take();
    return held.length > 0 ? forward(target, held) : undefined;
  }

  take(): Buffer {
    const held = Buffer.concat(this.#held ?? [this.#undecided]);
    this.#undecided = Buffer.alloc(0);
    this.end();
    this.#held = undefined;
    this.#mayHold = false;
    return held;
  }
}

function decidedLength(chunk: Buffer): number {
  const start = chunk.lastIndexOf('{');
  const isShort = start !== -1 && chunk.length - start < JSON_ERROR.length;
  return isShort && JSON_ERROR.startsWith(chunk.toString('latin1', start)) ? start : chunk.length;
}

/** Where the first error begins, with its box's top or the empty line before it. A warning has a box too. */
function errorOffset(chunk: Buffer): number {
  if (!chunk.includes('Error') && !chunk.includes('Failed to ')) return -1;
  let lead: number | undefined;
  for (let start = 0; start < chunk.length; ) {
    const found = chunk.indexOf(0x0a, start);
    const end = found === -1 ? chunk.length : found;
    const head = withoutEscapes(chunk.toString('utf8', start, Math.min(end, start + LINE_HEAD))).trimEnd();
    if (head === '' || head === '╷') lead = start;
    else if (startsError(head)) return lead ?? start;
    else lead = undefined;
    start = end + 1;
  }
  return -1;
}
