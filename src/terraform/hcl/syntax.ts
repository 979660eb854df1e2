import { TfauthError } from '../../base/errors.ts';

/** `text` means the same wherever it is pasted in its module. It is one line, unless it holds a heredoc. */
export type Expression = { readonly text: string; readonly parts: readonly Expression[] } & (
  | { readonly kind: 'literal'; readonly value: string | number | boolean | null }
  /** `data.a.b[0].c` has the names `data`, `a`, `b` and `c`; its parts are its indexes. */
  | { readonly kind: 'reference'; readonly names: readonly string[] }
  | { readonly kind: 'call'; readonly name: string }
  /** A key is undefined when it is computed. */
  | { readonly kind: 'object'; readonly entries: readonly (readonly [string | undefined, Expression])[] }
  | { readonly kind: 'conditional' | 'tuple' | 'template' | 'other' }
);

export type Reference = Extract<Expression, { kind: 'reference' }>;

/** JSON cannot tell an attribute from a nested block, so the caller says which it expects. */
export interface Body {
  /** The names of attributes and nested blocks; a `dynamic` block goes by its label. */
  readonly names: readonly string[];
  attribute(name: string): Expression | undefined;
  blocks(name: string): readonly NestedBlock[];
}

export interface NestedBlock {
  readonly labels: readonly string[];
  readonly body: Body;
  /** Absent in JSON, and for a `dynamic` block. */
  readonly position?: Position | undefined;
  readonly dynamic?: { readonly forEach: Expression; readonly iterator: string };
}

export interface Position {
  readonly file: string;
  readonly line: number;
}

export interface Block extends Position {
  readonly type: string;
  readonly labels: readonly string[];
  readonly body: Body;
}

/** A block as it stands in one file. */
export interface WrittenBlock extends Block {
  /** Its body's source, for searching. */
  readonly text: string;
  /** Whether its labels or its body have this text, which is known without parsing it. */
  mentions(word: string): boolean;
}

export class UnreadableConfiguration extends TfauthError {}

export const MAX_NESTING = 256;

export function isIdentifier(text: string): boolean {
  // The Unicode classes take milliseconds to compile.
  return /^[ -~]*$/.test(text)
    ? /^[a-z_][\w-]*$/i.test(text)
    : /^[\p{ID_Start}_][\p{ID_Continue}-]*$/u.test(text);
}

export const EMPTY_BODY: Body = { names: [], attribute: () => undefined, blocks: () => [] };

/** An override file's body on top of the original: each name that it sets replaces the original's. */
export function mergeBodies(base: Body, override: Body): Body {
  const owner = (name: string) => (override.names.includes(name) ? override : base);
  return {
    names: [...new Set([...base.names, ...override.names])],
    attribute: (name) => owner(name).attribute(name),
    blocks: (name) => owner(name).blocks(name),
  };
}

export function referencesIn(expression: Expression): Reference[] {
  const inner = expression.parts.flatMap(referencesIn);
  return expression.kind === 'reference' ? [expression, ...inner] : inner;
}

/** Every expression in a body, at any depth, or those under the names that are wanted. */
export function expressionsIn(body: Body, isWanted = (_name: string) => true, depth = 0): Expression[] {
  if (depth > MAX_NESTING)
    throw new UnreadableConfiguration(`blocks nest more than ${MAX_NESTING} levels deep`);
  return body.names.filter(isWanted).flatMap((name) => {
    const attribute = body.attribute(name);
    if (attribute) return [attribute];
    return body
      .blocks(name)
      .flatMap((block) => [
        ...(block.dynamic ? [block.dynamic.forEach] : []),
        ...expressionsIn(block.body, isWanted, depth + 1),
      ]);
  });
}

export function literalString(expression: Expression | undefined): string | undefined {
  return expression?.kind === 'literal' && typeof expression.value === 'string'
    ? expression.value
    : undefined;
}

export function entryOf(object: Expression | undefined, key: string): Expression | undefined {
  return object?.kind === 'object' ? object.entries.find(([name]) => name === key)?.[1] : undefined;
}

/** Whether the expression is written as null or "". */
export function isBlank(expression: Expression | undefined): boolean {
  return expression?.kind === 'literal' && (expression.value ?? '') === '';
}

/** The value of an expression that is written out in full. */
export function constantValue(expression: Expression): { value: unknown } | undefined {
  if (expression.kind === 'literal') return { value: expression.value };
  if (expression.kind !== 'tuple' && expression.kind !== 'object') return undefined;
  const entries = expression.kind === 'object' ? expression.entries : [...expression.parts.entries()];
  const values = entries.map(([key, item]) => [key, constantValue(item)] as const);
  if (values.some(([key, item]) => key === undefined || !item)) return undefined;
  const value = Object.fromEntries(values.map(([key, item]) => [key, item?.value]));
  return { value: expression.kind === 'tuple' ? Object.values(value) : value };
}

/** Names that `dynamic` and the `provider` meta-argument take bare, or quoted as in Terraform 0.11. */
export function bareName(expression: Expression | undefined): string | undefined {
  return expression?.kind === 'reference' ? expression.names.join('.') : literalString(expression);
}
