import { isRecord, parseJson } from '../../base/json.ts';
import { dynamicBlock, parseExpression } from './native.ts';
import type { HclParser } from './parser.ts';
import { escapeCharacters } from './quote.ts';
import { type Block, type Body, MAX_NESTING, UnreadableConfiguration } from './syntax.ts';

const LABEL_COUNTS: Readonly<Record<string, number>> = {
  terraform: 0,
  locals: 0,
  moved: 0,
  removed: 0,
  provider: 1,
  module: 1,
  variable: 1,
  output: 1,
  backend: 1,
  resource: 2,
  data: 2,
  ephemeral: 2,
};

/** The top-level blocks of a `.tf.json` file, with their expressions turned into native syntax. */
export function parseJsonSyntax(parser: HclParser, file: string, text: string): Block[] {
  const toBody = (object: Record<string, unknown>): Body => {
    const dynamics = (name?: string) =>
      labelled(object.dynamic, 1).filter(([[label]]) => !name || label === name);
    const own = Object.keys(object).filter((name) => name !== '//' && name !== 'dynamic');
    return {
      names: [...new Set([...own, ...dynamics().flatMap(([labels]) => labels)])],
      attribute: (name) =>
        own.includes(name) ? parseExpression(parser, file, toNative(object[name])) : undefined,
      blocks: (name) => [
        ...labelled(object[name], LABEL_COUNTS[name] ?? 0).map(([labels, body]) => ({
          labels,
          body: toBody(body),
        })),
        ...dynamics(name).map(([, body]) => dynamicBlock(name, toBody(body))),
      ],
    };
  };
  return labelled(parseDocument(file, text), 0).flatMap(([, root]) =>
    Object.entries(LABEL_COUNTS).flatMap(([type, count]) =>
      labelled(root[type], count).map(([labels, body]) => {
        return { type, labels, file, line: lineOf(text, [type, ...labels]), body: toBody(body) };
      }),
    ),
  );
}

function parseDocument(file: string, text: string): unknown {
  const document = parseJson(text);
  if (document === undefined) throw new UnreadableConfiguration(`${file} is not valid JSON`);
  return document;
}

/** Each level of labels is an object or a list of objects, and so are the bodies below them. */
function labelled(value: unknown, count: number): [string[], Record<string, unknown>][] {
  return (Array.isArray(value) ? value : [value]).filter(isRecord).flatMap((object) => {
    if (count === 0) return [[[], object]];
    return Object.entries(object).flatMap(([label, inner]) =>
      labelled(inner, count - 1).map(([labels, body]): [string[], typeof body] => [[label, ...labels], body]),
    );
  });
}

function lineOf(text: string, keys: readonly string[]): number {
  const find = (from: number, key: string) => {
    const offset = text.slice(from).search(new RegExp(`"${key.replace(/\W/g, '.')}"\\s*:\\s*[[{]`));
    return from + Math.max(0, offset);
  };
  return text.slice(0, keys.reduce(find, 0)).split('\n').length;
}

function toNative(value: unknown, depth = 0): string {
  if (depth > MAX_NESTING)
    throw new UnreadableConfiguration(`a value nests more than ${MAX_NESTING} levels deep`);
  if (typeof value === 'string') return toTemplate(value);
  if (Array.isArray(value)) return `[${value.map((item) => toNative(item, depth + 1)).join(', ')}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const items = Object.entries(value).map(
    ([key, item]) => `${toTemplate(key)} = ${toNative(item, depth + 1)}`,
  );
  return `{ ${items.join(', ')} }`;
}

/** A JSON string is a template: its plain text needs escapes, and its interpolations must not get any. */
function toTemplate(source: string): string {
  const open: ('code' | 'string')[] = [];
  const escaped = source.replace(/\$\$\{|%%\{|[$%]\{|\\"|\\\\|[\s\S]/g, (token) => {
    const inside = open.at(-1);
    if (token === '${' || token === '%{' || (inside === 'code' && token === '{')) open.push('code');
    else if (inside === 'code' && token === '"') open.push('string');
    else if (token === (inside === 'code' ? '}' : '"')) open.pop();
    return inside ? token : escapeCharacters(token);
  });
  return `"${escaped}"`;
}
