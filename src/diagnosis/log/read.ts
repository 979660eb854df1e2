import { createHash } from 'node:crypto';
import { TfauthError } from '../../base/errors.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { clip } from '../../terraform/output/diagnostic-builder.ts';
import { Clues } from './clues.ts';
import { eachLine } from './lines.ts';
import { LogStream } from './stream.ts';
import { type LogLine, stripPrefixes } from './strip-prefixes.ts';

export const MAX_ERRORS = 10_000;
/** The limit on the length of all the errors together. */
export const MAX_ERROR_LENGTH = 32 * 1024 * 1024;
const MAX_OPEN_STREAMS = 1000;
/** A line of an open error keeps its whole chunk of the log in memory, so no error may stay open for longer. */
const MAX_OPEN_LENGTH = 64 * 1024 * 1024;

/** Terragrunt prints a failed command's output again after these words. */
const SUMMARY =
  /^\s*(?:\* )?(?:Failed to execute .{1,2000}?|\S+ invocation failed) in (.{1,1000}?)(?: stderr=)?$/;

export interface ParsedLog {
  /** Each error once, however often the log repeats it. */
  readonly errors: readonly Diagnostic[];
  readonly tool: 'terraform' | 'tofu' | 'terragrunt';
  /** What the other lines show, for each Terragrunt unit, or under undefined for a log with none. */
  readonly clues: ReadonlyMap<string | undefined, Clues>;
}

/** Reads a saved log as it streams by. */
export async function readLog(bytes: Parameters<typeof eachLine>[0]): Promise<ParsedLog> {
  const reader = new LogReader();
  await eachLine(bytes, (raw) => {
    for (const line of stripPrefixes(raw)) reader.read(line);
    reader.countLine(raw.length);
  });
  return reader.finish();
}

/** Sorts interleaved lines into their streams. */
class LogReader {
  readonly #errors = new Map<string, Diagnostic>();
  readonly #repeats = new Map<string, Diagnostic>();
  readonly #streams = new Map<string, LogStream>();
  readonly #clues = new Map<string | undefined, Clues>();
  #plain = this.#stream(this.#errors, undefined);
  #tool: ParsedLog['tool'] = 'terraform';
  #errorLength = 0;
  #openLength = 0;

  read(line: LogLine): void {
    this.#cluesOf(line.unit)?.read(line.text);
    if (line.source === 'stdout' || line.source === 'stderr') {
      this.#readUnit(line);
      return;
    }
    const folder = SUMMARY.exec(line.text.trimEnd())?.[1];
    if (folder !== undefined || line.source === 'terragrunt') {
      this.#plain.end();
      const unit =
        line.unit ?? folder?.replace(/(?:^|[\\/])\.terragrunt-cache.*/, '').replace(/^\.(?:[\\/]|$)/, '');
      this.#plain = this.#stream(folder === undefined ? this.#errors : this.#repeats, folder && unit);
      if (folder !== undefined) this.#tool = 'terragrunt';
      return;
    }
    if (this.#tool === 'terraform' && line.text.startsWith('OpenTofu ')) this.#tool = 'tofu';
    this.#plain.read(line);
  }

  /** Counts a line of the log, whether or not it was read. */
  countLine(length: number): void {
    this.#openLength = this.#streams.size === 0 && this.#plain.idle ? 0 : this.#openLength + length;
    if (this.#openLength <= MAX_OPEN_LENGTH) return;
    this.#endUnits();
    this.#plain.end();
    this.#openLength = 0;
  }

  finish(): ParsedLog {
    this.#endUnits();
    this.#plain.end();
    const errors = [...this.#errors.values()];
    // Terragrunt's summary changes unit names and blank lines, so repeats are matched on address and summary alone.
    const keyOf = ({ address, summary }: Diagnostic) => `${address} ${summary.slice(0, 60)}`;
    const seen = new Set(errors.map(keyOf));
    const all = [...errors, ...[...this.#repeats.values()].filter((error) => !seen.has(keyOf(error)))];
    return { errors: all, tool: this.#tool, clues: this.#clues };
  }

  #cluesOf(unit: string | undefined): Clues | undefined {
    // The name is copied, since a slice of a line would keep its whole chunk in memory.
    if (!this.#clues.has(unit) && this.#clues.size < MAX_ERRORS)
      this.#clues.set(structuredClone(unit), new Clues());
    return this.#clues.get(unit);
  }

  #readUnit(line: LogLine): void {
    const key = `${line.source} ${line.unit}`;
    const stream = this.#streams.get(key) ?? this.#stream(this.#errors, line.unit);
    stream.read(line);
    if (stream.idle) this.#streams.delete(key);
    else this.#streams.set(key, stream);
    if (this.#streams.size > MAX_OPEN_STREAMS) this.#endUnits();
  }

  #endUnits(): void {
    for (const open of this.#streams.values()) open.end();
    this.#streams.clear();
  }

  #stream(into: Map<string, Diagnostic>, unit: string | undefined): LogStream {
    const diagnostic = (found: Diagnostic) => {
      if (found.severity !== 'error') return;
      const error = {
        ...found,
        summary: clip(found.summary),
        detail: clip(found.detail),
        ...(unit && { unit }),
      };
      // The error is copied through JSON, since a slice of a line would keep its whole chunk in memory.
      const text = JSON.stringify(error);
      const key = createHash('sha256').update(text).digest('base64');
      if (into.has(key)) return;
      into.set(key, JSON.parse(text));
      this.#errorLength += text.length;
      if (into.size > MAX_ERRORS || this.#errorLength > MAX_ERROR_LENGTH) {
        throw new TfauthError(
          'the log holds more than 10,000 different errors or 32 MiB of them, the most that tfauth explains. Give it the log of one run',
        );
      }
    };
    return new LogStream({ diagnostic, progress: (step) => this.#cluesOf(unit)?.record(step) });
  }
}
