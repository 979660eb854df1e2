export interface Token {
  /**
   * `name`, `number`, the symbol itself, or `text`: a string or heredoc from its start or the end of one
   * interpolation, to its end or the start of the next.
   */
  readonly kind: string;
  readonly text: string;
  /** The token ends by opening a bracket or an interpolation. */
  readonly opens: boolean;
  /** The token begins by closing a bracket or an interpolation. */
  readonly closes: boolean;
}

const CODE =
  /([ \t\r]+|(?:#|\/\/)[^\n]*|\/\*.*?\*\/)|(\d+(?:\.\d+)*(?:[eE][+-]?\d+)?)|([\w\x80-\uffff][\w\x80-\uffff-]*)|<<-?([\w\x80-\uffff-]+)(?=\r?\n)|\.\.\.|[=!<>]=|=>|&&|\|\||::|~\}|./sy;
/** What ends a stretch of text is captured. The escapes are matched only to be passed over. */
const IN_QUOTES = /\\.|\$\$\{|%%\{|([$%]\{~?)|(")/g;
const inHeredoc = (marker: string) =>
  new RegExp(`\\$\\$\\{|%%\\{|([$%]\\{~?)|(\\n[ \\t]*${marker}[ \\t]*(?=\\r?\\n))`, 'g');

/** The tokens of each line of valid HCL, without comments. A line break within a heredoc's text starts no line. */
export function tokenLines(source: string): Token[][] {
  const lines: Token[][] = [[]];
  /** For each open brace, the template that goes on after it, if it is an interpolation's. */
  const braces: (RegExp | undefined)[] = [];
  for (let at = 0; at < source.length; ) {
    CODE.lastIndex = at;
    const [word = '', blank, number, name, marker] = CODE.exec(source) ?? [];
    const resumed = word === '}' || word === '~}' ? braces.pop() : undefined;
    const template = resumed ?? (word === '"' ? IN_QUOTES : marker && inHeredoc(marker));
    const start = at;
    at += word.length;
    if (template) {
      const { end, opens } = readText(source, at, template);
      at = end;
      if (opens) braces.push(template);
      lines.at(-1)?.push({ kind: 'text', text: source.slice(start, at), opens, closes: Boolean(resumed) });
    } else if (word === '\n') {
      lines.push([]);
    } else if (!blank) {
      if (word === '{') braces.push(undefined);
      const kind = number ? 'number' : name ? 'name' : word;
      lines.at(-1)?.push({ kind, text: word, opens: '([{'.includes(word), closes: ')]}'.includes(word) });
    }
  }
  return lines;
}

function readText(source: string, from: number, template: RegExp): { end: number; opens: boolean } {
  template.lastIndex = from;
  for (let found = template.exec(source); found; found = template.exec(source)) {
    const [, interpolation, ending] = found;
    if (interpolation || ending) return { end: template.lastIndex, opens: Boolean(interpolation) };
  }
  return { end: source.length, opens: false };
}
