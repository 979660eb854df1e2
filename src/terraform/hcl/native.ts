import { cached } from '../../base/cached.ts';
import { toExpression } from './expression.ts';
import type { HclParser } from './parser.ts';
import { quote } from './quote.ts';
import { type Item, itemsIn, type Source } from './scan.ts';
import {
  type Body,
  bareName,
  EMPTY_BODY,
  type Expression,
  isIdentifier,
  type NestedBlock,
  UnreadableConfiguration,
  type WrittenBlock,
} from './syntax.ts';
import { checkSyntax, withExpression } from './tree.ts';

/** This much text can take the memory of one syntax element, while its escapes are replaced. */
export const ELEMENT_LENGTH = 16;
/** The memory, in syntax elements, that a body takes before anything in it is read. */
export const BODY_ELEMENTS = 4;

/** The top-level blocks of a file in HCL's native syntax. A body is read when it is first asked for. */
export function parseNative(parser: HclParser, file: string, text: string): WrittenBlock[] {
  const source = { file, text, line: 1 };
  let isChecked = false;
  const read = (item: Item) => {
    if (!isChecked) checkSyntax(parser, source);
    isChecked = true;
    return bodyOf(parser, item);
  };
  return listItems(parser, source).flatMap((item) => (item.labels ? new NativeBlock(item, read) : []));
}

export function parseExpression(parser: HclParser, file: string, text: string, line = 1): Expression {
  const onText = (length: number) => parser.spend(length / ELEMENT_LENGTH, file);
  return withExpression(parser, { file, text, line }, (node) => toExpression(node, onText));
}

/** A class saves memory over closures, and a file may have hundreds of thousands of blocks. */
class NativeBlock implements WrittenBlock {
  #body: Body | undefined;

  constructor(
    private readonly item: Item,
    private readonly read: (item: Item) => Body,
  ) {}

  get type(): string {
    return this.item.name;
  }

  get labels(): readonly string[] {
    return this.item.labels ?? [];
  }

  get file(): string {
    return this.item.file;
  }

  get line(): number {
    return this.item.line;
  }

  get text(): string {
    return this.item.text;
  }

  get body(): Body {
    this.#body ??= this.read(this.item);
    return this.#body;
  }

  mentions(word: string): boolean {
    return [...this.labels, this.item.text].some((text) => text.includes(word));
  }
}

function listItems(parser: HclParser, source: Source): Item[] {
  return Array.from(itemsIn(source), (item) => {
    parser.spend(1 + (item.labels?.length ?? 0) / 4, item.file);
    return item;
  });
}

function bodyOf(parser: HclParser, owner: Source): Body {
  parser.spend(BODY_ELEMENTS, owner.file);
  const attributes = new Map<string, Item | Expression>();
  const written = new Map<string, Item[]>();
  const blocks = new Map<string, NestedBlock[]>();
  for (const item of listItems(parser, owner)) {
    const name = item.name === 'dynamic' ? (item.labels?.[0] ?? '') : item.name;
    if (!item.labels) attributes.set(item.name, item);
    else if (!written.get(name)?.push(item)) written.set(name, [item]);
  }
  const nested = (name: string, item: Item) => {
    const body = bodyOf(parser, item);
    return item.name === 'dynamic'
      ? dynamicBlock(name, body)
      : { labels: item.labels ?? [], body, position: item };
  };
  return {
    names: [...attributes.keys(), ...written.keys()],
    attribute(name) {
      const found = attributes.get(name);
      if (!found || 'kind' in found) return found;
      const expression = parseExpression(parser, found.file, found.text, found.line);
      attributes.set(name, expression);
      return expression;
    },
    blocks: (name) => cached(blocks, name, () => (written.get(name) ?? []).map((item) => nested(name, item))),
  };
}

export function dynamicBlock(name: string, body: Body): NestedBlock {
  const forEach = body.attribute('for_each');
  if (!forEach) throw new UnreadableConfiguration(`a dynamic "${name}" block has no for_each`);
  const iterator = bareName(body.attribute('iterator')) ?? name;
  if (!isIdentifier(iterator))
    throw new UnreadableConfiguration(`${quote(iterator)} cannot name an iterator`);
  return {
    labels: [],
    body: body.blocks('content')[0]?.body ?? EMPTY_BODY,
    dynamic: { forEach, iterator },
  };
}
