import { cached, lazily } from '../../base/cached.ts';
import { countValues, isRecord, parseJson } from '../../base/json.ts';
import { BODY_ELEMENTS, dynamicBlock, ELEMENT_LENGTH, parseExpression } from './native.ts';
import type { HclParser } from './parser.ts';
import { escapeCharacters } from './quote.ts';
import { linesIn } from './scan.ts';
import {
  type Body,
  type Expression,
  MAX_NESTING,
  type NestedBlock,
  UnreadableConfiguration,
  type WrittenBlock,
} from './syntax.ts';

/** This many JSON values take the memory of one syntax element. */
const VALUES_PER_ELEMENT = 3;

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
export function parseJsonSyntax(parser: HclParser, file: string, text: string): WrittenBlock[] {
  parser.spend(countValues(text) / VALUES_PER_ELEMENT, file);
  const document = parseJson(text);
  if (document === undefined) throw new UnreadableConfiguration(`${file} is not valid JSON`);
  const source = { parser, file, lineOf: lineFinder(text) };
  return labelled(document, 0).flatMap(([, root]) =>
    Object.entries(LABEL_COUNTS).flatMap(([type, count]) =>
      labelled(root[type], count).map(([labels, object]) => new JsonBlock(type, labels, object, source)),
    ),
  );
}

interface JsonFile {
  readonly parser: HclParser;
  readonly file: string;
  lineOf(keys: readonly string[]): number;
}

/** A class saves memory over closures, and a file may have hundreds of thousands of blocks. */
class JsonBlock implements WrittenBlock {
  #body: Body | undefined;

  constructor(
    readonly type: string,
    readonly labels: readonly string[],
    private readonly object: Record<string, unknown>,
    private readonly source: JsonFile,
  ) {
    source.parser.spend(1, source.file);
  }

  get file(): string {
    return this.source.file;
  }

  get line(): number {
    return this.source.lineOf([this.type, ...this.labels]);
  }

  get text(): string {
    return JSON.stringify(this.object);
  }

  get body(): Body {
    this.#body ??= toBody(this.object, this.source);
    return this.#body;
  }

  mentions(word: string): boolean {
    return JSON.stringify([this.labels, this.object]).includes(word);
  }
}

function toBody(object: Record<string, unknown>, source: JsonFile): Body {
  const { parser, file } = source;
  const dynamics = labelled(object.dynamic, 1);
  const isOwn = (name: string) => name !== '//' && name !== 'dynamic' && Object.hasOwn(object, name);
  const names = [
    ...new Set([...Object.keys(object).filter(isOwn), ...dynamics.flatMap(([labels]) => labels)]),
  ];
  parser.spend(BODY_ELEMENTS, file);
  const attributes = new Map<string, Expression>();
  const blocks = new Map<string, NestedBlock[]>();
  return {
    names,
    attribute: (name) =>
      isOwn(name)
        ? cached(attributes, name, () => parseExpression(parser, file, toNative(object[name], source)))
        : undefined,
    blocks: (name) =>
      cached(blocks, name, () => [
        ...labelled(object[name], LABEL_COUNTS[name] ?? 0).map(([labels, body]) => ({
          labels,
          body: toBody(body, source),
        })),
        ...dynamics
          .filter(([[label]]) => label === name)
          .map(([, body]) => dynamicBlock(name, toBody(body, source))),
      ]),
  };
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

/** Finds the line of each key in turn, after the one before it. The text is searched once, when first asked. */
function lineFinder(text: string): JsonFile['lineOf'] {
  const places = lazily(() => {
    const found = new Map<string, { offset: number; line: number }[]>();
    let [offset, line] = [0, 1];
    for (const { 1: key = '', index } of text.matchAll(/"([^"\\]*)"\s*:\s*[[{]/g)) {
      [offset, line] = [index, line + linesIn(text, offset, index)];
      cached(found, key, () => []).push({ offset, line });
    }
    return found;
  });
  const next = (from: { offset: number; line: number }, key: string) =>
    places()
      .get(key)
      ?.find(({ offset }) => offset >= from.offset) ?? from;
  return (keys) => keys.reduce(next, { offset: 0, line: 1 }).line;
}

function toNative(value: unknown, source: JsonFile, depth = 0): string {
  if (depth > MAX_NESTING)
    throw new UnreadableConfiguration(`a value nests more than ${MAX_NESTING} levels deep`);
  if (typeof value === 'string') return toTemplate(value, source);
  if (Array.isArray(value)) return `[${value.map((item) => toNative(item, source, depth + 1)).join(', ')}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const items = Object.entries(value).map(
    ([key, item]) => `${toTemplate(key, source)} = ${toNative(item, source, depth + 1)}`,
  );
  return `{ ${items.join(', ')} }`;
}

/** A JSON string is a template: its plain text needs escapes, and its interpolations must not get any. */
function toTemplate(text: string, { parser, file }: JsonFile): string {
  // Escaping can make a text six times as long.
  parser.spend((6 * text.length) / ELEMENT_LENGTH, file);
  const open: ('code' | 'string')[] = [];
  const escaped = text.replace(/\$\$\{|%%\{|[$%]\{|\\"|\\\\|[^$%{}"\\]+|[\s\S]/g, (token) => {
    const inside = open.at(-1);
    if (token === '${' || token === '%{' || (inside === 'code' && token === '{')) open.push('code');
    else if (inside === 'code' && token === '"') open.push('string');
    else if (token === (inside === 'code' ? '}' : '"')) open.pop();
    return inside ? token : escapeCharacters(token);
  });
  return `"${escaped}"`;
}
