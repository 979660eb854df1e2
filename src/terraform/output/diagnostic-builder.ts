import { addressOfBlock } from './address.ts';
import type { Diagnostic } from './diagnostic.ts';

const MAX_TEXT_LENGTH = 16 * 1024;
const MAX_DIAGNOSTIC_LENGTH = 128 * 1024;
/** On a pipe, Terraform wraps just short of 80 columns. */
const WRAP_COLUMN = 74;

const WITH = /^\s*with ([^\s.[]+[.[].*),$/;
const ON = /^\s*on (.+?) line (\d+)(?:, in (.+))?:$/;
const SNIPPET = /^\s*(?:\d+:(?: |$)|[├│|]|\(source code not available\))/;

/** The lines of one diagnostic, gathered until it ends. */
export class DiagnosticBuilder {
  readonly #severity: Diagnostic['severity'];
  readonly #lines: string[] = [];
  #length = 0;
  #previous = '';
  #gap = 0;

  constructor(severity: Diagnostic['severity'], summary: string) {
    this.#severity = severity;
    this.add(summary);
    this.#previous = '';
  }

  add(line: string): void {
    this.#previous = line;
    this.#gap = line === '' ? this.#gap + 1 : 0;
    if (this.#length > MAX_DIAGNOSTIC_LENGTH) return;
    const text = clip(line);
    this.#length += text.length + 16;
    this.#lines.push(text);
  }

  /** Whether a line that looks like a header is only more of this diagnostic's text. */
  continuesWith(line: string): boolean {
    // Before 0.15, a failed command's output is quoted in the summary, which a wider gap ends.
    if (this.#lines[0]?.startsWith('Error running command')) return this.#gap < 2;
    return this.#previous.length < 80 && !SNIPPET.test(this.#previous) && isWrap(this.#previous, line);
  }

  finish(): Diagnostic {
    const lines = this.#lines;
    const start = lines.findIndex((line, index) => index > 0 && (WITH.test(line) || ON.test(line)));
    const summaryEnd = start === -1 ? endOfSummary(lines) : start;
    const { length, ...place } = start === -1 ? { length: 0, address: null } : readPlace(lines.slice(start));
    return {
      severity: this.#severity,
      summary: lines.slice(0, summaryEnd).join(' ').replace(/\s+/g, ' ').trim(),
      detail: joinWrappedLines(lines.slice(summaryEnd + length)),
      ...place,
    };
  }
}

/** Keeps both ends of a long text: Go puts the root cause last. */
export function clip(text: string): string {
  if (text.length <= MAX_TEXT_LENGTH) return text;
  const ends = `${text.slice(0, MAX_TEXT_LENGTH / 2)} … ${text.slice(-MAX_TEXT_LENGTH / 2)}`;
  // A slice would keep the whole text in memory.
  return Buffer.from(ends).toString();
}

function isWrap(previous: string, line: string): boolean {
  const word = /^\S+/.exec(line)?.[0];
  return previous !== '' && word !== undefined && previous.length + 1 + word.length > WRAP_COLUMN;
}

function endOfSummary(lines: readonly string[]): number {
  const end = lines.findIndex((line, index) => {
    if (index === 0) return false;
    const previous = `${index === 1 ? 'Error: ' : ''}${lines[index - 1]}`.trimEnd();
    return line === '' || !(previous.endsWith(':') || isWrap(previous, line));
  });
  return end === -1 ? lines.length : end;
}

/** Reads `with …`, `on …` and the quoted source, and says how many lines they took. */
function readPlace(lines: readonly string[]) {
  const address = WITH.exec(lines[0] ?? '')?.[1];
  const at = address === undefined ? 0 : 1;
  const [, file, line, block] = ON.exec(lines[at] ?? '') ?? [];
  let length = file === undefined ? at : at + 1;
  while (file !== undefined && SNIPPET.test(lines[length] ?? '')) length++;
  return {
    length,
    ...(address === undefined ? addressOfBlock(block) : { address }),
    ...(file !== undefined && { file, line: Number(line) }),
  };
}

/** Terraform wraps only lines that are not indented. */
function joinWrappedLines(lines: readonly string[]): string {
  const joins = (index: number) => /^\S/.test(lines[index] ?? '') && /^\S/.test(lines[index - 1] ?? '');
  return lines
    .map((line, index) => `${joins(index) ? ' ' : '\n'}${line}`)
    .join('')
    .trim();
}
