import { parseJson } from '../../base/json.ts';
import type { Listeners } from '../../terraform/output/diagnostic.ts';
import { LineReader, MAX_LINE_LENGTH } from '../../terraform/output/line-reader.ts';
import type { LogLine } from './strip-prefixes.ts';

/** Lines of a CI runner, a shell, Terragrunt or tfauth, some of which look like Terraform's errors. */
const NOT_TERRAFORM =
  /^\s*(?:(?:Error: |::error::)?(?:Process completed with exit code|(?:Terraform|OpenTofu) exited with code|The process '.*' failed with exit code)|exit status \d+$|tfauth:|##\[|::\w+|\$ |<\/?(?:details|pre|summary)>)/;
const FENCE = /^\s*(?:```+|~~~+)/;
const BEGINS = /^(\s*)(?:[╷│╵]|(?:Error|Warning): |\{")/;

/** One stream of a saved log. Unlike a running Terraform's, it may be indented, or set among prose. */
export class LogStream {
  readonly #reader: LineReader;
  readonly #json = new JsonJoiner();
  #indent = 0;
  #quoted = false;
  #service: string | undefined;

  constructor(listeners: Listeners) {
    this.#reader = new LineReader(listeners);
  }

  get idle(): boolean {
    return this.#reader.idle && !this.#reader.inValue && this.#json.idle;
  }

  read({ text, source, quoted = false, service }: LogLine): void {
    // Another container's line can land in the middle of an error.
    const isStray = service && this.#service && service !== this.#service && !this.#reader.idle;
    if (isStray && !BEGINS.test(text)) return;
    this.#service = service;
    if (quoted !== this.#quoted || FENCE.test(text)) this.end();
    this.#quoted = quoted;
    const line = text.replace(FENCE, '').replace(/^`(Error: .*)`\s*$/, '$1');
    if (NOT_TERRAFORM.test(line)) {
      if (!this.#reader.inBox) this.end();
      return;
    }
    const closes = line.trimEnd().endsWith('```');
    const own = this.#outdent(closes ? line.trimEnd().slice(0, -3) : line);
    // Terragrunt drops the empty lines that come before an error with no box.
    if (source !== 'plain' && own.startsWith('Error: ')) for (const gap of ['', '']) this.#reader.read(gap);
    for (const whole of this.#reader.inValue ? [own] : this.#json.push(own)) this.#reader.read(whole);
    if (closes) this.end();
  }

  end(): void {
    this.#reader.end();
  }

  #outdent(line: string): string {
    if (this.#reader.inValue) return line;
    const [start, margin] = BEGINS.exec(line) ?? [];
    // A `│` further in than its error's header belongs to the quoted source.
    const inSnippet =
      start?.endsWith('│') && !this.#reader.idle && !this.#reader.inBox && !line.includes('│ Error: ');
    if (margin !== undefined && !inSnippet) this.#indent = margin.length;
    return line.slice(Math.min(this.#indent, line.length - line.trimStart().length));
  }
}

/** Puts `-json` output that went through `jq`, or into an array, back on one line for each message. */
class JsonJoiner {
  #text = '';
  #closer: string | undefined;

  get idle(): boolean {
    return this.#closer === undefined;
  }

  /** The lines to read in this one's place: none while a message is being gathered. */
  push(line: string): string[] {
    const trimmed = line.trim();
    if (trimmed === '{' && (this.idle || line.trimEnd() === this.#closer?.replace('}', '{'))) {
      this.#text = '{';
      this.#closer = line.trimEnd().replace('{', '}');
      return [];
    }
    if (this.#closer === undefined) return /^\[?\{"@/.test(trimmed) ? messagesIn(trimmed) : [line];

    const { length } = this.#text;
    const isMessage = length === 1 ? trimmed.startsWith('"@') : /^["{}[\]\dtfn-]/.test(trimmed);
    const closes = line.startsWith(this.#closer);
    const text = this.#text + (closes ? '}' : trimmed);
    this.#text = text;
    if (isMessage && !closes && length < MAX_LINE_LENGTH) return [];
    this.#closer = undefined;
    return closes ? [text] : [line];
  }
}

function messagesIn(line: string): string[] {
  if (!line.startsWith('[')) return [line.replace(/\}[,\]]$/, '}')];
  const list = parseJson(line);
  return Array.isArray(list) ? list.map((message) => JSON.stringify(message)) : messagesIn(line.slice(1));
}
