import type { Diagnostic, Listeners } from './diagnostic.ts';
import { KEYWORD, LineReader, MAX_LINE_LENGTH } from './line-reader.ts';

export { startsError } from './line-reader.ts';

const SLICE_BYTES = 64 * 1024;

/**
 * Reads one stream of a running Terraform. A boxed or JSON diagnostic is reported at its last line; one
 * without a box has no last line, so it is reported when the next thing begins, or at `end()`.
 */
export class OutputParser {
  readonly #reader: LineReader;
  readonly #keyword = new RegExp(KEYWORD, 'g');
  /** The unfinished line, a character for each byte, so that a chunk may end anywhere. */
  #pending = '';

  constructor(listeners: Listeners) {
    this.#reader = new LineReader(listeners);
  }

  write(chunk: Uint8Array): void {
    const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength);
    for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
      this.#scan(bytes.subarray(start, start + SLICE_BYTES));
    }
  }

  end(): void {
    this.#finishLine();
    this.#reader.end();
  }

  #scan(bytes: Buffer): void {
    const first = bytes.indexOf(0x0a);
    this.#extendLine(first === -1 ? bytes : bytes.subarray(0, first));
    if (first === -1) return;
    this.#finishLine();

    const last = bytes.lastIndexOf(0x0a);
    const text = bytes.toString('latin1', 0, last + 1);
    for (let start = this.#nextLine(text, first + 1); start <= last; ) {
      const end = text.indexOf('\n', start);
      this.#reader.read(bytes.toString('utf8', start, end));
      start = this.#nextLine(text, end + 1);
    }
    this.#extendLine(bytes.subarray(last + 1));
  }

  /** Between diagnostics, one search passes over all the lines that cannot matter. */
  #nextLine(text: string, from: number): number {
    if (!this.#reader.idle) return from;
    this.#keyword.lastIndex = from;
    const found = this.#keyword.exec(text);
    return found ? text.lastIndexOf('\n', found.index) + 1 : text.length;
  }

  #extendLine(bytes: Buffer): void {
    this.#pending += bytes.toString('latin1', 0, MAX_LINE_LENGTH - this.#pending.length);
  }

  #finishLine(): void {
    const line = this.#pending;
    this.#pending = '';
    if (!this.#reader.idle || KEYWORD.test(line)) this.#reader.read(Buffer.from(line, 'latin1').toString());
  }
}

/** The errors in the whole output of a command. */
export function errorsIn(output: string): Diagnostic[] {
  const errors: Diagnostic[] = [];
  const parser = new OutputParser({
    diagnostic: (found) => found.severity === 'error' && errors.push(found),
  });
  parser.write(Buffer.from(output));
  parser.end();
  return errors;
}
