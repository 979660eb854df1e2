import type { Listeners } from './diagnostic.ts';
import { DiagnosticBuilder } from './diagnostic-builder.ts';
import { readJsonLine } from './json-line.ts';
import { readProgress } from './progress.ts';

/** Only this much of a longer line is read. */
export const MAX_LINE_LENGTH = 1024 * 1024;

/** Between diagnostics, a line matters only if it has one of these. The last is `╷`, as text and as UTF-8 bytes. */
export const KEYWORD =
  /Error|Warning|Failed to|\.\.\.|complete|prepared|EOT|Interrupt received|"diagnostic"|"@level":"error"|_start"|╷|\xe2\x95\xb7/;

// biome-ignore lint/suspicious/noControlCharactersInRegex: terminal escapes are what it matches
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))/g;
const HEADER = /^(Error|Warning):(?: (.*))?$/s;
/** Before 0.15 these were printed without a header. */
const BARE_ERROR = /^(?:Error releasing the state lock|Failed to (?:save|persist) state)\b/;
const VALUE_BEGINS = /(?:= |^[\s+~-]*)<<-?EOT$/;
/** A provisioner's output is not indented, and is prefixed on every line, so a heredoc in it would never seem to end. */
const PROVISIONER = /^\S.*? \((?:local-exec|remote-exec|file)\):/;
const INTERRUPTED = /^(?:\{"@level":"info","@message":"(?:\\n)?)?Interrupt received\./;
export const TF_LOG =
  /^\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)? \[(?:TRACE|DEBUG|INFO|WARN|ERROR)\]/;
const RESUMES =
  /^(?:(?:Apply|Destroy) complete!|(?:Releasing|Acquiring) state lock|Plan: \d|No changes\.|Outputs:$|(?:Terraform|OpenTofu) (?:used the selected|will perform|planned the)|─{20})/;

/** Turns whole lines of one stream into diagnostics and progress. */
export class LineReader {
  readonly #listeners: Listeners;
  #builder: DiagnosticBuilder | undefined;
  /** `box` follows a `╷`; `gutter` is a box whose top was cut off. */
  #frame: 'box' | 'gutter' | 'none' = 'none';
  #inValue = false;
  #afterProvisioner = false;

  constructor(listeners: Listeners) {
    this.#listeners = listeners;
  }

  get idle(): boolean {
    return this.#builder === undefined && this.#frame === 'none';
  }

  get inBox(): boolean {
    return this.#frame !== 'none';
  }

  /** Whether the reader is within a multi-line string of a plan or an output, which may hold any text. */
  get inValue(): boolean {
    return this.#inValue;
  }

  read(raw: string): void {
    const line = withoutEscapes(raw).trimEnd();
    if (line === '╷') {
      this.end();
      this.#frame = 'box';
    } else if (this.#inValue) this.#inValue = !/^[\s+~-]*EOT\b/.test(line);
    else if (line === '╵') this.end();
    else if (line.startsWith('│')) this.#readBoxed(line.slice(line[1] === ' ' ? 2 : 1));
    else this.#readPlain(line);
  }

  /** Reports the diagnostic that is open, if any. Reading may go on afterwards. */
  end(): void {
    const diagnostic = this.#builder?.finish();
    const plain = this.#frame === 'none';
    this.#builder = undefined;
    this.#frame = 'none';
    this.#inValue = false;
    if (!diagnostic) return;
    // With no box around it, the output that a failed provisioner quotes looks like further errors.
    const quoted =
      plain && this.#afterProvisioner && !diagnostic.file && !/\bstate\b/.test(diagnostic.summary);
    if (quoted) return;
    this.#afterProvisioner = plain && diagnostic.summary.endsWith('-exec provisioner error');
    this.#listeners.diagnostic?.(diagnostic);
  }

  #readBoxed(text: string): void {
    const builder = this.#frame === 'box' && this.#builder ? undefined : builderFrom(text);
    if (builder && this.#frame !== 'box') {
      this.end();
      this.#frame = 'gutter';
    }
    if (builder) this.#builder = builder;
    else this.#builder?.add(text);
  }

  #readPlain(line: string): void {
    const plain = this.#frame === 'none';
    const builder = plain && this.#builder?.continuesWith(line) ? undefined : builderFrom(line);
    const event = line.startsWith('{') ? readJsonLine(line) : readProgress(line);
    const foreign = event !== undefined || TF_LOG.test(line) || RESUMES.test(line);
    // Where two streams share a log, other lines can land inside a box; they do not end it.
    if (builder || (plain && foreign)) this.end();

    if (builder) this.#builder = builder;
    else if (event && 'severity' in event) this.#listeners.diagnostic?.(event);
    else if (event) this.#listeners.progress?.(event);
    else if (INTERRUPTED.test(line)) this.#listeners.interrupt?.();
    else if (this.idle) this.#inValue = beginsValue(line);
    // A console that wraps a boxed line leaves the rest of it with no gutter.
    else if (plain || (!foreign && /^\S/.test(line))) this.#builder?.add(line);
  }
}

/**
 * Whether a line of stderr, colour and all, begins an error. A box's top counts, since Terraform sends
 * only errors there. Before an error with no box comes one empty line, which does not count.
 */
export function startsError(line: string): boolean {
  const text = withoutEscapes(line).trimEnd();
  return text === '╷' || /^(?:│ )?Error:(?: |$)/.test(text) || BARE_ERROR.test(text);
}

export function withoutEscapes(text: string): string {
  return text.replace(ESCAPES, '');
}

function beginsValue(line: string): boolean {
  return line.endsWith('EOT') && VALUE_BEGINS.test(line.slice(-200)) && !PROVISIONER.test(line);
}

function builderFrom(text: string): DiagnosticBuilder | undefined {
  const [, label, summary = ''] = HEADER.exec(text) ?? [];
  if (label) return new DiagnosticBuilder(label === 'Error' ? 'error' : 'warning', summary);
  return BARE_ERROR.test(text) ? new DiagnosticBuilder('error', text) : undefined;
}
