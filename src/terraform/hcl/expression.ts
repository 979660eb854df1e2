import type { Node } from 'web-tree-sitter';
import { quote, unquote } from './quote.ts';
import {
  type Expression,
  isIdentifier,
  literalString,
  MAX_NESTING,
  UnreadableConfiguration,
} from './syntax.ts';

const STEPS = new Set(['get_attr', 'index', 'splat']);
const WRAPPERS = new Set(['expression', 'literal_value', 'collection_value', 'template_expr']);
const TEMPLATES = new Set([
  'quoted_template',
  'string_lit',
  'template_literal',
  'template_if',
  'template_for',
]);

/** Receives the length of each expression's text, to limit memory: a nested text is held again in each parent. */
type OnText = (length: number) => void;

export function toExpression(node: Node, onText: OnText, depth = 0): Expression {
  if (depth > MAX_NESTING) {
    throw new UnreadableConfiguration(`an expression nests more than ${MAX_NESTING} levels deep`);
  }
  const children = significant(node);
  const [first] = children;
  if (first && children.length === 1 && WRAPPERS.has(node.type) && first.type !== 'variable_expr') {
    return toExpression(first, onText, first.type === 'expression' ? depth + 1 : depth);
  }
  const text = portableText(node);
  onText(text.length);
  const parts = partsOf(node, onText, depth + 1);
  switch (node.type) {
    case 'string_lit':
      return { kind: 'literal', text, parts: [], value: unquote(text) };
    case 'numeric_lit':
      return { kind: 'literal', text, parts: [], value: Number(text) };
    case 'bool_lit':
    case 'null_lit':
      return { kind: 'literal', text, parts: [], value: text === 'null' ? null : text === 'true' };
    case 'function_call':
      return { kind: 'call', text, parts, name: first?.text ?? '' };
    case 'conditional':
      return { kind: 'conditional', text: `(${text})`, parts };
    case 'tuple':
      return { kind: 'tuple', text, parts };
    case 'object':
      return toObject(text, parts, children);
    case 'quoted_template':
    case 'heredoc_template':
      // Terraform unwraps a string that is one interpolation and nothing else.
      return isLoneInterpolation(node) && parts[0] ? parts[0] : { kind: 'template', text, parts };
    default:
      return first?.type === 'variable_expr' && parts[0] && node.type === 'expression'
        ? parts[0]
        : { kind: 'other', text: `(${text})`, parts };
  }
}

function significant(node: Node): Node[] {
  return node.namedChildren.filter((child) => child.type !== 'comment');
}

/** The outermost expressions below a node. The grammar lays a reference out as siblings. */
function partsOf(node: Node, onText: OnText, depth: number): Expression[] {
  const children = significant(node);
  const parts: Expression[] = [];
  for (let at = 0; at < children.length; at++) {
    const child = children[at] as Node;
    if (child.type === 'variable_expr') {
      const run = [child];
      while (STEPS.has(children[at + 1]?.type ?? '')) run.push(children[++at] as Node);
      parts.push(toReference(run, onText, depth));
    } else if (WRAPPERS.has(child.type) || child.type === 'function_call' || child.type === 'operation') {
      parts.push(toExpression(child, onText, depth));
    } else {
      for (const part of partsOf(child, onText, depth)) parts.push(part);
    }
  }
  return parts;
}

function toReference(run: readonly Node[], onText: OnText, depth: number): Expression {
  const namesIn = (node: Node): string[] => {
    if (node.type === 'identifier') return [node.text];
    return node.type === 'index' ? [] : significant(node).flatMap(namesIn);
  };
  const text = run.map((node) => portableText(node)).join('');
  onText(text.length);
  return {
    kind: 'reference',
    text,
    names: run.flatMap(namesIn),
    parts: run.slice(1).flatMap((node) => partsOf(node, onText, depth)),
  };
}

function toObject(text: string, written: readonly Expression[], children: readonly Node[]): Expression {
  const pairs = children
    .filter((child) => child.type === 'object_elem')
    .map((element, at) => {
      const [key, value] = written.slice(2 * at, 2 * at + 2) as [Expression, Expression];
      // A bare key is a name, and no reference.
      const bare = significant(element)[0]?.text ?? '';
      const name: Expression = isIdentifier(bare)
        ? { kind: 'literal', text: quote(bare), parts: [], value: bare }
        : key;
      return [name, value] as const;
    });
  const entries = pairs.map(([key, value]) => [literalString(key), value] as const);
  return { kind: 'object', text, parts: pairs.flat(), entries };
}

function isLoneInterpolation(node: Node): boolean {
  const [, only] = node.children;
  return only?.type === 'template_interpolation' && only.text.length === node.text.length - 2;
}

/** The source without comments or line breaks, so that it can stand inside another expression. */
function portableText(node: Node, depth = 0): string {
  const source = node.text;
  if (node.type === 'heredoc_template') return `(${source}\n)`;
  if (!/[\n#]|\/[/*]/.test(source) || node.type === 'string_lit') return source;
  if (depth > 8 * MAX_NESTING) throw new UnreadableConfiguration('an expression nests too deeply');
  const gap = (from: number, to?: number) => source.slice(from, to).replace(/\s*\n\s*/g, ' ');
  // Trimming copies a string, so finished items are kept apart in `done`.
  let [done, text] = ['', ''];
  let at = 0;
  let previous = '';
  for (const child of node.children) {
    const dropped = child.type === 'comment' && !TEMPLATES.has(node.type);
    // A line break also separates an object's items.
    if (child.type === 'object_elem' && previous === 'object_elem') {
      done += `${text.trimEnd()},`;
      text = '';
    }
    // A comma that one of tree.ts's workarounds put in is a space in the source.
    const own = dropped ? ' ' : child.type === ',' ? ',' : portableText(child, depth + 1);
    text += gap(at, child.startIndex - node.startIndex) + own;
    at = child.endIndex - node.startIndex;
    if (!dropped) previous = child.type;
  }
  return done + text + gap(at);
}
