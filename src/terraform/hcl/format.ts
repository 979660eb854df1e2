import { type Token, tokenLines } from './tokens.ts';

/** Lays HCL out as `terraform fmt` does. Only spaces between tokens change, and comments are dropped. */
export function formatHcl(text: string): string {
  const lines = tokenLines(text);
  const rows = indentsOf(lines).map((indent, at) => rowOf(lines[at] ?? [], indent));
  const formatted: string[] = [];
  for (let start = 0, end = 0; start < rows.length; start = end) {
    // The equals signs of neighbouring assignments stand in one column.
    do end++;
    while (rows[start]?.value && rows[end]?.value);
    const group = rows.slice(start, end);
    const width = Math.max(...group.map(({ name, value }) => (value ? widthOf(name) : 0)));
    for (const { name, value } of group)
      formatted.push(value ? `${name}${' '.repeat(width - widthOf(name))} ${value}` : name);
  }
  return formatted.join('\n');
}

function widthOf(text: string): number {
  return /[^ -~]/.test(text) ? [...new Intl.Segmenter().segment(text)].length : text.length;
}

/** A line that leaves brackets open indents those after it by one level, however many they are. */
function indentsOf(lines: readonly Token[][]): number[] {
  const levels: number[] = [];
  let depth = 0;
  return lines.map((line) => {
    const heredoc = line.findIndex(({ text }) => text.startsWith('<<'));
    const change = bracketsOpenedBy(heredoc < 0 ? line : line.slice(0, heredoc));
    const outer = depth;
    depth += change;
    if (change > 0) return levels.push(outer) - 1;
    while (levels.length > 0 && (levels.at(-1) ?? 0) >= depth) levels.pop();
    return levels.length;
  });
}

/** `value` starts at the equals sign, where the line holds a whole assignment. */
function rowOf(line: readonly Token[], indent: number): { name: string; value: string } {
  const equals = line.findIndex(({ kind }) => kind === '=');
  const split = equals > 0 && bracketsOpenedBy(line.slice(equals)) === 0 ? equals : line.length;
  const margin = line.length > 0 ? '  '.repeat(indent) : '';
  return { name: margin + spaced(line.slice(0, split)), value: spaced(line.slice(split)) };
}

function bracketsOpenedBy(tokens: readonly Token[]): number {
  return tokens.reduce((sum, { opens, closes }) => sum + Number(opens) - Number(closes), 0);
}

function spaced(tokens: readonly Token[]): string {
  const words = tokens.map((token, at) => {
    const next = tokens[at + 1];
    return next && hasSpaceBetween(token, next, tokens[at - 1]) ? `${token.text} ` : token.text;
  });
  return words.join('');
}

const BEFORE_A_SIGN = '( { [ = : , ? + * / % - == != > >= < <= && || !'.split(' ');

function hasSpaceBetween(left: Token, right: Token, previous: Token | undefined): boolean {
  if (['.', '::'].includes(left.kind) || ['.', '::', ',', '...'].includes(right.kind)) return false;
  if (left.kind === 'name' && right.kind === '(') return false;
  if (left.kind === ',' || (left.text === 'in' && previous?.kind === 'name')) return true;
  const canBeIndexed = ['name', 'number', ')', ']', '}'].includes(left.kind);
  if ((canBeIndexed && right.kind === '[') || left.kind === '!') return false;
  if (left.kind === '-') return previous !== undefined && !BEFORE_A_SIGN.includes(previous.kind);
  if (left.kind === '{' || right.kind === '}') return left.kind !== '{' || right.kind !== '}';
  if (left.kind === 'text' && left.opens) return right.kind === '{';
  if (right.kind === 'text' && right.closes) return left.kind === '}';
  return !left.opens && !right.closes;
}
