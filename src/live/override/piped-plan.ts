import { closeSync, constants, existsSync, openSync, readFileSync, statSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';

const DESCRIPTOR = /^\/(dev\/(stdout$|stderr$|fd\/)|proc\/[^/]+\/fd\/)/;
const SAVED = 'Saved the plan to:';
/** Terraform's width when its stdout is no terminal. */
const COLUMNS = 78;

/** Whether the path is a pipe or an open descriptor, so that a plan written there cannot be changed afterwards. */
export function isStream(path: string): boolean {
  try {
    return statSync(path).isFIFO() || DESCRIPTOR.test(path);
  } catch {
    return false;
  }
}

/** A plan for a stream, which Terraform writes to a private file so that the override can be taken out first. */
export class PipedPlan {
  readonly #held: Buffer[] = [];

  constructor(
    /** The `-out` path as the user wrote it. */
    private readonly name: string,
    private readonly destination: string,
    /** The private file. If it is removed, nothing is delivered. */
    readonly path: string,
  ) {}

  /** Holds output back once the plan is written, because Terraform then prints the private file's name. */
  holds(stdout: Buffer): boolean {
    const isWritten = existsSync(this.path);
    if (isWritten) this.#held.push(stdout);
    return isWritten;
  }

  /** The output that was held, as Terraform would have printed it for the user's name. */
  heldOutput(): Buffer {
    // Latin-1 has a character for each byte, so all other output passes unchanged.
    const bytes = (text: string) => Buffer.from(text).toString('latin1');
    const [path, name] = [bytes(this.path), bytes(this.name)];
    const gap = `${SAVED} ${this.name}`.length < COLUMNS ? ' ' : '\n';
    const text = Buffer.concat(this.#held)
      .toString('latin1')
      .replace(new RegExp(`^${SAVED}\\s[^]*?\n\n`, 'gm'), (found) =>
        found.replace(/\s/g, '') === (SAVED + path).replace(/\s/g, '') ? `${SAVED}${gap}${name}\n\n` : found,
      )
      .replaceAll(bytes(JSON.stringify(this.path)), () => bytes(JSON.stringify(this.name)))
      .replaceAll(path, () => name);
    return Buffer.from(text, 'latin1');
  }

  async deliver(stopped: AbortSignal): Promise<void> {
    if (!existsSync(this.path)) return;
    try {
      await writeStream(this.destination, readFileSync(this.path), stopped);
    } catch (error) {
      throw new TfauthError(`cannot write the plan to ${this.name} (${codeOf(error) ?? messageOf(error)})`);
    }
  }
}

/** Opens the stream as Terraform does, without waiting for a reader. A blocking write would hold up Ctrl-C. */
async function writeStream(path: string, bytes: Buffer, stopped: AbortSignal): Promise<void> {
  const file = openSync(path, constants.O_RDWR | constants.O_TRUNC | constants.O_NONBLOCK);
  try {
    for (let written = 0; written < bytes.length; ) {
      try {
        written += writeSync(file, bytes, written);
      } catch (error) {
        if (codeOf(error) !== 'EAGAIN') throw error;
        if (stopped.aborted) throw new Error('interrupted');
        await sleep(2);
      }
    }
  } finally {
    closeSync(file);
  }
}
