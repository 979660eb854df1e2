import {
  type Body,
  EMPTY_BODY,
  type Expression,
  isBlank,
  type NestedBlock,
} from '../terraform/hcl/syntax.ts';
import type { Module } from '../terraform/module.ts';
import type { KubernetesBlock } from './blocks.ts';
import type { Dialect } from './dialects.ts';

/** The arguments with which a provider block reaches its cluster, wherever its dialect keeps them. */
export interface Connection {
  /** Undefined when the argument is not written, or is written as null or "". */
  get(name: string): Expression | undefined;
  /** Whether the argument is written so that it cannot be empty. */
  isAlwaysSet(name: string): boolean;
  /** The user's own exec blocks; in attribute syntax, `get('exec')` has it instead. */
  readonly exec: readonly NestedBlock[];
  /** What an override replaces whole, and so must repeat. */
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
    entries || !container
      ? unlessBlank(entries?.get(name))
      : { kind: 'other', text: `try(${container.text}.${name}, null)`, parts: [container] };
  return { get, exec: [], container };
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
