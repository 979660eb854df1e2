import type { Node } from 'web-tree-sitter';
import { toExpression } from './expression.ts';
import type { HclParser } from './parser.ts';
import { quote, unquote } from './quote.ts';
import { syntaxTree } from './stand-in.ts';
import {
  type Block,
  type Body,
  bareName,
  EMPTY_BODY,
  type Expression,
  isIdentifier,
  type NestedBlock,
  UnreadableConfiguration,
} from './syntax.ts';

/** The top-level blocks of a file in HCL's native syntax. A body is read when it is first asked for. */
export function parseNative(parser: HclParser, file: string, text: string): Block[] {
  return itemsOf(parseTree(parser, file, text))
    .filter((node) => node.type === 'block')
    .map((node) => {
      const [type = '', ...labels] = headerOf(node);
      let body: Body | undefined;
      return {
        type,
        labels,
        file,
        line: node.startPosition.row + 1,
        get body() {
          body ??= bodyOf(node);
          return body;
        },
      };
    });
}

export function parseExpression(parser: HclParser, file: string, text: string): Expression {
  const expression = bodyOf(parseTree(parser, file, `value = ${text}\n`)).attribute('value');
  if (!expression) throw new UnreadableConfiguration(`${file} does not parse`);
  return expression;
}

function parseTree(parser: HclParser, file: string, text: string): Node {
  const root = syntaxTree(parser, text);
  if (root && !root.hasError) return root;
  let culprit = root;
  for (let next = root; next; next = next.children.find((child) => child.hasError)) culprit = next;
  throw new UnreadableConfiguration(
    `${file} does not parse near line ${(culprit?.startPosition.row ?? 0) + 1}`,
  );
}

function itemsOf(owner: Node): Node[] {
  return owner.namedChildren.find((child) => child.type === 'body')?.namedChildren ?? [];
}

function headerOf(block: Node): string[] {
  return block.namedChildren.flatMap((child) => {
    if (child.type === 'identifier') return [child.text];
    return child.type === 'string_lit' ? [unquote(child.text)] : [];
  });
}

function bodyOf(owner: Node): Body {
  const attributes = new Map<string, Node | Expression>();
  const blocks = new Map<string, Node[]>();
  for (const item of itemsOf(owner)) {
    const [type = '', label = ''] = headerOf(item);
    const value = item.namedChildren.find((child) => child.type === 'expression');
    if (item.type === 'attribute' && value) attributes.set(type, value);
    if (item.type !== 'block') continue;
    const name = type === 'dynamic' ? label : type;
    blocks.set(name, [...(blocks.get(name) ?? []), item]);
  }
  return {
    names: [...attributes.keys(), ...blocks.keys()],
    attribute(name) {
      const found = attributes.get(name);
      const expression = found && ('kind' in found ? found : toExpression(found));
      if (expression) attributes.set(name, expression);
      return expression;
    },
    blocks: (name) => (blocks.get(name) ?? []).map((node) => nestedBlock(name, node)),
  };
}

function nestedBlock(name: string, node: Node): NestedBlock {
  const [type, ...labels] = headerOf(node);
  return type === 'dynamic' ? dynamicBlock(name, bodyOf(node)) : { labels, body: bodyOf(node) };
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
