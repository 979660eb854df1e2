/**
 * Finds where blocks and arguments begin and end. A syntax tree takes up to 360 bytes for each byte of text, so only
 * the expressions that are asked for get one.
 */

import { unquote } from './quote.ts';
import { MAX_NESTING, UnreadableConfiguration } from './syntax.ts';

/** A file, or a part of one. */
export interface Source {
  readonly file: string;
  readonly text: string;
  /** The line of the file on which the text starts. */
  readonly line: number;
}

/** An argument with its expression's text, or a block with the text between its braces. */
export interface Item extends Source {
  readonly name: string;
  /** Undefined for an argument. */
  readonly labels: readonly string[] | undefined;
}

/** Offsets into a text. */
export type Span = readonly [start: number, end: number];

const GAP = /\s+|(?:#|\/\/)[^\n]*|\/\*.*?\*\//sy;
const WORD = /[\w\u0080-\uffff-]+/y;
const IN_CODE = /[[\](){}"\n]|<<-?([\w\u0080-\uffff-]+)\r?\n|(?:#|\/\/)[^\n]*|\/\*(?:.*?\*\/)?/gs;
const IN_STRING = /\\.|\$\$\{|%%\{|[$%]\{|["\n]/g;
const IN_HEREDOC = /\$\$\{|%%\{|[$%]\{|(?<=\n)[^\S\n]*([\w\u0080-\uffff-]+)[^\S\n]*(?=\n|$)/g;
/** This is far above `MAX_NESTING`, which should bind only the blocks that tfauth reads, not those that it skips. */
const MAX_OPEN = 40 * MAX_NESTING;

/** The arguments and blocks of a file or of a block's body. */
export function* itemsIn(source: Source): Generator<Item> {
  const { file, text } = source;
  let { line } = source;
  let lineEnd = text.indexOf('\n');
  for (let at = afterGap(text, 0); at < text.length; ) {
    for (; lineEnd !== -1 && lineEnd < at; line++) lineEnd = text.indexOf('\n', lineEnd + 1);
    const words: string[] = [];
    while (words.length === 0 || !'={'.includes(text[at] ?? '')) {
      const isQuoted = text[at] === '"';
      const end = isQuoted ? endOf(source, at + 1, '"') + 1 : after(WORD, text, at);
      if (end === at || words.length > MAX_NESTING) throw syntaxError(source, at);
      words.push(isQuoted ? unquote(text.slice(at, end)) : text.slice(at, end));
      at = afterGap(text, end);
    }
    const isBlock = text[at] === '{';
    if (!isBlock && (words.length > 1 || text[at] !== '=')) throw syntaxError(source, at);
    const end = endOf(source, at + 1, isBlock ? '}' : '\n');
    const [name = '', ...labels] = words;
    yield { file, line, text: text.slice(at + 1, end), name, labels: isBlock ? labels : undefined };
    at = afterGap(text, end + 1);
  }
}

/** Reports each stretch of plain text in the strings and heredocs of an expression. */
export function eachPlainText(source: Source, onText: (span: Span) => void): void {
  endOf(source, 0, '\n', onText);
}

/** The offset of `closer`, after any nested brackets, strings and heredocs. */
function endOf(source: Source, from: number, closer: string, onText?: (span: Span) => void): number {
  const { text } = source;
  // What ends each open construct: a bracket, a quote, or `<<` and a heredoc's marker.
  const open = [closer];
  let [at, plainFrom] = [from, from];
  for (let awaited = open.at(-1); awaited !== undefined; awaited = open.at(-1)) {
    const pattern = awaited === '"' ? IN_STRING : awaited.startsWith('<<') ? IN_HEREDOC : IN_CODE;
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (!match && open.length === 1 && closer === '\n') return text.length;
    if (!match) throw syntaxError(source, from);
    const { 0: token, 1: marker, index } = match;
    const depth = open.length;
    at = index + token.length;
    if (token === awaited || (pattern === IN_HEREDOC && `<<${marker}` === awaited)) open.pop();
    else if (token === '${' || token === '%{') open.push('}');
    else if (pattern === IN_CODE && marker) open.push(`<<${marker}`);
    else if (pattern === IN_CODE && '([{"'.includes(token)) open.push(')]}"'.charAt('([{"'.indexOf(token)));
    else if (token === '/*' || (pattern === IN_CODE ? ')]}'.includes(token) : token === '\n'))
      throw syntaxError(source, index);
    if (open.length > MAX_OPEN)
      throw new UnreadableConfiguration(`${source.file} nests more than ${MAX_NESTING} levels deep`);
    if (open.length === depth) continue;
    if (pattern !== IN_CODE) onText?.([plainFrom, index]);
    plainFrom = at;
  }
  return at - 1;
}

function afterGap(text: string, from: number): number {
  let at = from;
  for (let next = after(GAP, text, at); next > at; next = after(GAP, text, at)) at = next;
  return at;
}

function after(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : at;
}

export function syntaxError({ file, text, line }: Source, offset: number): UnreadableConfiguration {
  return new UnreadableConfiguration(`${file} does not parse near line ${line + linesIn(text, 0, offset)}`);
}

export function linesIn(text: string, from: number, to: number): number {
  let count = 0;
  for (let at = from; at < to; at++) if (text.charCodeAt(at) === 0x0a) count++;
  return count;
}
