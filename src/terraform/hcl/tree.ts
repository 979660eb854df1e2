import type { Node, Range, Tree } from 'web-tree-sitter';
import type { HclParser } from './parser.ts';
import { eachPlainText, type Source, type Span, syntaxError } from './scan.ts';
import { UnreadableConfiguration } from './syntax.ts';

export const MAX_EXPRESSION_LENGTH = 512 * 1024;
/** A larger file is not checked as a whole, which would take longer than all that tfauth does with it. */
const MAX_CHECKED_LENGTH = 64 * 1024;
const PREFIX = 'value = ';
const LONG_TEXT = 256;
/** A string can be cut at ten plain characters, because no escape is that long. */
const PLAIN = /[^\\"$%\n]{10}/;

/** Throws if a file has a mistake, also in a part that tfauth does not read. */
export function checkSyntax(parser: HclParser, source: Source): void {
  if (source.text.length <= MAX_CHECKED_LENGTH) withRoot(syntaxTree(parser, source.text), source, () => {});
}

/** Calls `use` with an expression's node, and frees the tree afterwards. */
export function withExpression<Result>(
  parser: HclParser,
  given: Source,
  use: (node: Node) => Result,
): Result {
  const source = { ...given, text: `${PREFIX}${given.text}\n` };
  const spans = spansToParse(source);
  if (spans.reduce((sum, [start, end]) => sum + end - start, 0) > MAX_EXPRESSION_LENGTH)
    throw new UnreadableConfiguration(`an expression in ${source.file} is larger than 512 KiB`);
  return withRoot(syntaxTree(parser, source.text, spans.map(toRange)), source, (root) => {
    parser.spend(root.descendantCount, source.file);
    const child = (owner: Node | undefined, type: string) =>
      owner?.namedChildren.find((it) => it.type === type);
    const node = ['body', 'attribute', 'expression'].reduce(child, root);
    if (!node) throw syntaxError(source, 0);
    return use(node);
  });
}

function withRoot<Result>(tree: Tree | null, source: Source, use: (root: Node) => Result): Result {
  try {
    const root = tree?.rootNode;
    if (root && !root.hasError) return use(root);
    let innermost = root;
    for (let next = root; next; next = next.children.find((child) => child.hasError)) innermost = next;
    throw syntaxError(source, innermost?.startIndex ?? 0);
  } finally {
    tree?.delete();
  }
}

/** Leaves out the middle of each long string, because the grammar makes a node for every character. */
function spansToParse(source: Source): Span[] {
  const { text } = source;
  const spans: Span[] = [];
  let from = 0;
  if (text.length > LONG_TEXT)
    eachPlainText(source, ([start, end]) => {
      if (end - start < LONG_TEXT) return;
      const middle = end - LONG_TEXT / 2;
      const [head, tail] = [PLAIN.exec(text.slice(start, middle)), PLAIN.exec(text.slice(middle, end))];
      if (!head || !tail) return;
      spans.push([from, start + head.index + head[0].length]);
      from = middle + tail.index;
    });
  return [...spans, [from, text.length]];
}

/** Nothing reads a node's row or column. */
function toRange([startIndex, endIndex]: Span): Range {
  const point = (column: number) => ({ row: 0, column });
  return { startIndex, endIndex, startPosition: point(startIndex), endPosition: point(endIndex) };
}

/** Valid HCL that the grammar rejects, each with a rewrite that it accepts, of the same length and references. */
const WORKAROUNDS: readonly (readonly [RegExp, (text: string) => string])[] = [
  // 1e3
  [/\b\d+e[+-]?\d+\b/gi, (text) => '0'.repeat(text.length)],
  // a[ * ]
  [/\[[ \t]*\*[ \t]*\]/g, (text) => text.replace('*', '0')],
  // provider :: aws :: arn_parse, as `fmt` wrote it before 1.8
  [/\b[ \t]*::[ \t]*\b/g, (text) => '_'.repeat(text.length)],
  // An item that ends in a bare name, and a computed key on the next line, which would be taken for a call.
  [/[=:] *[\w-]+\r?\n\s*[ \t](?=\(.*\) *[=:])/g, (text) => `${text.slice(0, -1)},`],
];

/** Parses the text, with the workarounds if it has errors. The nodes give the original text either way. */
function syntaxTree({ grammar }: HclParser, text: string, includedRanges: Range[] = []): Tree | null {
  const first = grammar.parse(text, null, { includedRanges });
  if (!first?.rootNode.hasError) return first;
  let source = WORKAROUNDS.reduce((changed, [pattern, rewrite]) => changed.replace(pattern, rewrite), text);
  if (source === text) return first;
  first.delete();
  // A tree keeps this function, and asks it whenever a node's text is read.
  const tree = grammar.parse((index) => source.slice(index), null, { includedRanges });
  source = text;
  return tree;
}
