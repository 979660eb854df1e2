import { MAX_LINE_LENGTH } from '../../terraform/output/line-reader.ts';

/** Puts `-json` output that went through `jq`, or into an array, back on one line for each message. */
export class JsonJoiner {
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
  try {
    return (JSON.parse(line) as unknown[]).map((message) => JSON.stringify(message));
  } catch {
    return messagesIn(line.slice(1));
  }
}
