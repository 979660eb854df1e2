import type { Range, Tree } from 'web-tree-sitter';
import type { HclParser } from './parser.ts';

/** Valid HCL that the grammar rejects, each with a form of the same length and the same references that it takes. */
const STAND_INS: readonly (readonly [RegExp, (text: string) => string])[] = [
  // 1e3
  [/\b\d+e[+-]?\d+\b/gi, (text) => '0'.repeat(text.length)],
  // a[ * ]
  [/\[[ \t]*\*[ \t]*\]/g, (text) => text.replace('*', '0')],
  // provider :: aws :: arn_parse, as `fmt` wrote it before 1.8
  [/\b[ \t]*::[ \t]*\b/g, (text) => '_'.repeat(text.length)],
  // An item that ends in a bare name, and a computed key on the next line, which would be taken for a call.
  [/[=:] *[\w-]+\r?\n\s*[ \t](?=\(.*\) *[=:])/g, (text) => `${text.slice(0, -1)},`],
];

/** The syntax tree, with errors or without. Where it is a stand-in's, its nodes still give the original's text. */
export function syntaxTree({ grammar }: HclParser, text: string, includedRanges: Range[] = []): Tree | null {
  const first = grammar.parse(text, null, { includedRanges });
  if (!first?.rootNode.hasError) return first;
  let source = STAND_INS.reduce((changed, [pattern, standIn]) => changed.replace(pattern, standIn), text);
  if (source === text) return first;
  first.delete();
  // A tree keeps this function, and asks it whenever a node's text is read.
  const tree = grammar.parse((index) => source.slice(index), null, { includedRanges });
  source = text;
  return tree;
}
