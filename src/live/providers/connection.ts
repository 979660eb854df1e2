import type { Module } from '../../terraform/config/module.ts';
import {
  type Body,
  EMPTY_BODY,
  type Expression,
  isBlank,
  type NestedBlock,
} from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from './blocks.ts';
import { CONNECTION_ARGUMENTS, type Dialect } from './dialects.ts';

/** The arguments with which a provider block reaches its cluster, wherever its dialect keeps them. */
export interface Connection {
  /** Undefined when the argument is not written, or is written as null or "". */
  get(name: string): Expression | undefined;
  /** Whether the argument is written so that it cannot be empty. */
  isAlwaysSet(name: string): boolean;
  /** The user's own exec blocks; in attribute syntax, `get('exec')` has it instead. */
  readonly exec: readonly NestedBlock[];
  /** The `kubernetes` block or attribute. An override replaces it whole, and so must repeat its arguments. */
  readonly container: NestedBlock | Expression | undefined;
}

export function connectionOf({ provider, module }: KubernetesBlock, dialect: Dialect): Connection {
  const parts =
    dialect.nesting === 'attribute' ? inAttribute(provider.body, module) : inBlock(provider.body, dialect);
  return { ...parts, isAlwaysSet: (name) => isNeverEmpty(parts.get(name), module) };
}

/** Looks through locals and wrappers that only rename a value. */
export function resolveAlias(expression: Expression, module: Module, depth = 0): Expression {
  const [, name] = expression.kind === 'reference' ? expression.names : [];
  const isLocal = name !== undefined && expression.text === `local.${name}`;
  const isWrapper = expression.kind === 'call' && /^(sensitive|nonsensitive|tostring)$/.test(expression.name);
  const target = isLocal ? module.local(name) : isWrapper ? expression.parts[0] : undefined;
  return target && depth < 32 ? resolveAlias(target, module, depth + 1) : expression;
}

function inBlock(provider: Body, { nesting }: Dialect): Omit<Connection, 'isAlwaysSet'> {
  const nested = nesting === 'block' ? provider.blocks('kubernetes') : [];
  const container = nested.find(({ body }) => body.names.includes('token')) ?? nested[0];
  const body = nesting === 'block' ? (container?.body ?? EMPTY_BODY) : provider;
  const get = (name: string) => (name === 'exec' ? undefined : unlessBlank(body.attribute(name)));
  return { get, exec: body.blocks('exec'), container };
}

function inAttribute(provider: Body, module: Module): Omit<Connection, 'isAlwaysSet'> {
  const container = provider.attribute('kubernetes');
  const entries = container && entriesOf(container, module);
  const get = (name: string): Expression | undefined =>
    entries || !container || !mayHaveKey(container, name, module)
      ? unlessBlank(entries?.get(name))
      : { kind: 'other', text: `try(${container.text}.${name}, null)`, parts: [narrowed(container, name)] };
  return { get, exec: [], container };
}

function mayHaveKey(expression: Expression, name: string, module: Module, depth = 0): boolean {
  const value = resolveAlias(expression, module);
  if (value.kind === 'object') return value.entries.some(([key = name]) => key === name);
  const isWrapper = value.kind === 'call' && /^(merge|tomap|try)$/.test(value.name);
  const sources = value.kind === 'conditional' ? value.parts.slice(1) : isWrapper ? value.parts : undefined;
  if (!sources || depth > 8) return !isBlank(value);
  return sources.some((source) => mayHaveKey(source, name, module, depth + 1));
}

/**
 * Removes the other arguments from the expression's objects, so that their origins and secrets are not counted for
 * `name`.
 */
function narrowed(expression: Expression, name: string): Expression {
  if (expression.kind !== 'object')
    return { ...expression, parts: expression.parts.map((part) => narrowed(part, name)) };
  const entries = expression.entries
    .filter(([key = '']) => key === name || ![...CONNECTION_ARGUMENTS, 'exec'].includes(key))
    .map(([key, value]) => [key, key === name ? value : narrowed(value, name)] as const);
  return { ...expression, entries, parts: entries.map(([, value]) => value) };
}

function isNeverEmpty(written: Expression | undefined, module: Module): boolean {
  const expression = written && unlessBlank(resolveAlias(written, module));
  if (expression?.kind === 'call') return expression.name === 'file';
  return expression?.kind === 'literal' || (expression?.kind === 'template' && expression.parts.length === 0);
}

function unlessBlank(expression: Expression | undefined): Expression | undefined {
  return isBlank(expression) ? undefined : expression;
}

/** An object's entries, where its keys can be read without evaluating it. */
function entriesOf(expression: Expression, module: Module, depth = 0): Map<string, Expression> | undefined {
  const value = resolveAlias(expression, module);
  if (value.kind === 'object') {
    const named = value.entries.flatMap(([key, item]) => (key === undefined ? [] : [[key, item] as const]));
    return named.length === value.entries.length ? new Map(named) : undefined;
  }
  if (value.kind !== 'call' || value.name !== 'merge' || depth > 8) return undefined;
  const layers = value.parts.map((part) => entriesOf(part, module, depth + 1));
  return layers.includes(undefined) ? undefined : new Map(layers.flatMap((layer) => [...(layer ?? [])]));
}
