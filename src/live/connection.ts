import { type Body, EMPTY_BODY, type Expression, type NestedBlock } from '../terraform/hcl/syntax.ts';
import type { Module } from '../terraform/module.ts';
import type { KubernetesBlock } from './blocks.ts';
import type { Dialect } from './dialects.ts';

/** The arguments with which a provider block reaches its cluster, wherever its dialect keeps them. */
export interface Connection {
  /** Undefined when the argument is not written, or is written as null or "". */
  get(name: string): Expression | undefined;
  /** The user's own exec blocks; in attribute syntax, `get('exec')` has it instead. */
  readonly exec: readonly NestedBlock[];
  /** What an override replaces whole, and so must repeat. */
  readonly container: NestedBlock | Expression | undefined;
}

export function connectionOf({ provider, module }: KubernetesBlock, dialect: Dialect): Connection {
  if (dialect.nesting === 'none') return fromBody(provider.body, undefined);
  if (dialect.nesting === 'block') {
    const [nested] = provider.body.blocks('kubernetes');
    return fromBody(nested?.body ?? EMPTY_BODY, nested);
  }
  const container = provider.body.attribute('kubernetes');
  const entries = container ? entriesOf(container, module) : new Map<string, Expression>();
  const get = (name: string): Expression | undefined =>
    entries || !container
      ? unlessBlank(entries?.get(name))
      : { kind: 'other', text: `try(${container.text}.${name}, null)`, parts: [container] };
  return { get, exec: [], container };
}

/** Looks through locals and wrappers that only rename a value. */
export function resolveAlias(expression: Expression, module: Module, depth = 0): Expression {
  const [root, name, ...steps] = expression.kind === 'reference' ? expression.names : [];
  const isLocal =
    root === 'local' && name !== undefined && steps.length === 0 && !expression.text.includes('[');
  const isWrapper = expression.kind === 'call' && /^(sensitive|nonsensitive|tostring)$/.test(expression.name);
  const target = isLocal ? module.local(name) : isWrapper ? expression.parts[0] : undefined;
  return target && depth < 32 ? resolveAlias(target, module, depth + 1) : expression;
}

function fromBody(body: Body, container: NestedBlock | undefined): Connection {
  const get = (name: string) => (name === 'exec' ? undefined : unlessBlank(body.attribute(name)));
  return { get, exec: body.blocks('exec'), container };
}

function unlessBlank(expression: Expression | undefined): Expression | undefined {
  return expression?.kind === 'literal' && (expression.value ?? '') === '' ? undefined : expression;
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
