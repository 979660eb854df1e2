/** Reads a cloud provider's arguments as HCL that means the same in the module of a Kubernetes provider block. */
import { redact } from '../../base/redact.ts';
import type { ArgumentSchema } from '../../clouds/cloud.ts';
import { resolveAlias } from '../../live/providers/connection.ts';
import { containsSecret, isLiteralSecret } from '../../live/providers/secrets.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import {
  type Body,
  constantValue,
  type Expression,
  isBlank,
  referencesIn,
} from '../../terraform/hcl/syntax.ts';
import { isRepeated } from '../../terraform/query/root-scope.ts';

/** Says why no exec block is sure to have the block's identity. */
export class NoEquivalent extends Error {}

export interface Value {
  readonly text: string;
  /** Present where the value is written out. */
  readonly constant?: string | undefined;
  /** It may turn out null or empty, which to a provider means unset. */
  readonly mayBeBlank?: boolean | undefined;
}

/** The arguments that decide an identity. One that is null or empty is absent. */
export interface Given {
  has(name: string): boolean;
  get(name: string): Value | undefined;
  list(name: string): Value[];
  blocks(name: string): Given[];
  /** The path, where the argument is `file(PATH)` or is plainly a path. */
  path(name: string): Value | undefined;
}

/** An expression, and the module in which its names have their meaning. */
export interface Placed {
  readonly expression: Expression;
  readonly module: Module;
}

interface Scope {
  readonly configuration: Configuration;
  /** Where the arguments are written, and where the exec block will be. */
  readonly from: Module;
  readonly to: Module;
  /** `provider "aws"`. */
  readonly label: string;
  /** The `dynamic` block that the arguments are in. */
  readonly dynamic?: { readonly forEach: Expression; readonly iterator: string } | undefined;
}

export const literal = (constant: string): Value => ({ text: quote(constant), constant });

/** A provider expands the `~` in a path. A plugin may not, and would then go on to another login. */
export function expanded(path: Value | undefined): Value | undefined {
  const isPlain = !path || /^(?:"(?:[^~$]|\$\{path\.)|pathexpand\()/.test(path.text);
  return isPlain ? path : { ...path, text: `pathexpand(${path.text})`, constant: undefined };
}

/** The arguments of a pin, which are plain values. */
export function givenValues(values: object): Given {
  const read = (name: string): unknown => Reflect.get(values, name) || undefined;
  const get = (name: string) => (read(name) === undefined ? undefined : literal(String(read(name))));
  const items = (name: string) => [read(name) ?? []].flat();
  return {
    has: (name) => read(name) !== undefined,
    get,
    path: get,
    list: (name) => items(name).map((item) => literal(String(item))),
    blocks: (name) => items(name).map((item) => givenValues(Object(item))),
  };
}

export function givenIn(body: Body, schema: ArgumentSchema, scope: Scope): Given {
  const { from, label } = scope;
  const written = (name: string) => {
    const expression = body.attribute(name);
    const value = expression && resolveAlias(expression, from);
    return isBlank(value) || /^(\[\s*\]|\{\s*\})$/.test(value?.text ?? '') ? undefined : expression;
  };
  return {
    has: (name) => written(name) !== undefined,
    get(name) {
      const expression = written(name);
      return expression && valueFor(name, expression, schema[name] === 'secret', scope);
    },
    path(name) {
      const expression = written(name);
      const value = expression && resolveAlias(expression, from);
      const isPath = value && /^"[^"\n]*\.json"$/.test(value.text);
      const path = value?.kind === 'call' && value.name === 'file' ? value.parts[0] : isPath && value;
      return path ? valueFor(name, path, false, scope) : undefined;
    },
    list(name) {
      const expression = written(name);
      const value = expression && resolveAlias(expression, from);
      if (value && value.kind !== 'tuple')
        throw new NoEquivalent(`the ${name} of ${label} is not written as a list`);
      return (value?.parts ?? []).flatMap((part) => valueFor(name, part, false, scope) ?? []);
    },
    blocks(name) {
      const shape = schema[name];
      return body
        .blocks(name)
        .map((block) =>
          givenIn(block.body, typeof shape === 'object' ? shape : {}, { ...scope, dynamic: block.dynamic }),
        );
    },
  };
}

function valueFor(name: string, written: Expression, isSecret: boolean, scope: Scope): Value | undefined {
  const { from, to, label, dynamic, configuration } = scope;
  const carried = (expression: Expression) => {
    const own = ['each', 'count', dynamic?.iterator];
    if (referencesIn(expression).some(({ names }) => own.includes(names[0])))
      throw new NoEquivalent(`the ${name} of ${label} differs from one instance to the next`);
    const found = carry({ expression, module: from }, to, configuration);
    if (found) return found;
    throw new NoEquivalent(
      `the ${name} of ${label} is computed in ${from.address || 'the root module'}, and nothing passes it to this block's module`,
    );
  };
  const expression = carried(written);
  if (isBlank(expression)) return undefined;
  // What is printed is redacted, and would no longer work.
  const looksSecret = redact(expression.text) !== expression.text;
  if (looksSecret || (isSecret ? isLiteralSecret(expression) : containsSecret('', expression)))
    throw new NoEquivalent(`the ${name} of ${label} has a secret written out. Move that to a variable`);
  const value = resolveAlias(expression, to);
  const constant = value.kind === 'literal' ? String(value.value) : undefined;
  const text = expression.kind === 'literal' ? quote(constant ?? '') : expression.text;
  if (dynamic)
    return { text: `one([for _ in ${carried(dynamic.forEach).text} : ${text}])`, mayBeBlank: true };
  return { text, constant, mayBeBlank: mayBeBlank({ expression, module: to }, configuration) };
}

/** A variable with no default is taken to have a value. If it has none, the plugin fails rather than use another login. */
function mayBeBlank(placed: Placed, configuration: Configuration): boolean {
  const { expression, module } = definitionOf(placed, configuration);
  const variable = variableOf(expression);
  const fallback = variable === undefined ? undefined : defaultOf(variable, module);
  if (expression.kind === 'reference') return isBlank(fallback);
  return isBlank(expression) || (expression.kind !== 'literal' && expression.kind !== 'template');
}

/** Follows a value through the locals, inputs and outputs that only hand it on. */
export function definitionOf(placed: Placed, configuration: Configuration, depth = 0): Placed {
  const here = { ...placed, expression: resolveAlias(placed.expression, placed.module) };
  const next = depth < 32 ? handedOn(here, configuration) : undefined;
  return next ? definitionOf(next, configuration, depth + 1) : here;
}

function handedOn({ expression, module }: Placed, configuration: Configuration): Placed | undefined {
  const variable = variableOf(expression);
  if (variable !== undefined) {
    const caller = configuration.callerOf(module);
    if (!caller || isRepeated(caller.call)) return undefined;
    const passed = caller.call.body.attribute(variable);
    const fallback = defaultOf(variable, module);
    return passed
      ? { expression: passed, module: caller.module }
      : fallback && { expression: fallback, module };
  }
  const [, call = '', output = ''] = /^module\.([\w-]+)\.([\w-]+)$/.exec(expression.text) ?? [];
  const child = call ? configuration.childOf(module, call) : undefined;
  const value = child?.block('output', output)?.body.attribute('value');
  return child && value && { expression: value, module: child };
}

/** An expression for the same value in another module: a constant, or a name under which that module has it. */
function carry(placed: Placed, to: Module, configuration: Configuration): Expression | undefined {
  if (placed.module === to) return placed.expression;
  const wanted = definitionOf(placed, configuration);
  if (wanted.module === to || constantValue(wanted.expression)) return wanted.expression;
  const inputs = to.blocks('variable').map(({ labels }) => ['var', ...labels]);
  const outputs = to.blocks('module').flatMap((call) => {
    const child = isRepeated(call) ? undefined : configuration.childOf(to, call.labels[0] ?? '');
    return (child?.blocks('output') ?? []).map(({ labels }) => ['module', ...call.labels, ...labels]);
  });
  return [...inputs, ...outputs]
    .map((names): Expression => ({ kind: 'reference', names, text: names.join('.'), parts: [] }))
    .find((expression) => {
      const found = definitionOf({ expression, module: to }, configuration);
      return found.module === wanted.module && found.expression.text === wanted.expression.text;
    });
}

function variableOf({ text }: Expression): string | undefined {
  return /^var\.([\w-]+)$/.exec(text)?.[1];
}

function defaultOf(variable: string, module: Module): Expression | undefined {
  return module.block('variable', variable)?.body.attribute('default');
}
