import { isRecord } from '../../base/json.ts';
import type { Configuration } from '../config/index.ts';
import type { Module } from '../config/module.ts';
import { quote } from '../hcl/quote.ts';
import { type Block, type Expression, referencesIn } from '../hcl/syntax.ts';
import { type StateObject, withoutKeys, withoutType } from '../state/index.ts';

/** Where an expression stands. */
export interface Place {
  readonly module: Module;
  /** The block that `each` and `count` belong to. */
  readonly block?: Block | undefined;
  /** A resource instance's address, which gives the keys of its own block and of the modules around it. */
  readonly address?: string | undefined;
}

/** What the names in an expression refer to. */
export interface Scope {
  readonly configuration: Configuration;
  /** What resources and data sources evaluate to, in place of what the console would read. */
  readonly objects: readonly StateObject[];
}

const MAX_LENGTH = 64_000;
const MAX_DEPTH = 24;

/**
 * Rewrites an expression of any module for the console, which sees only the root: each name that it uses is
 * bound by a `for` around it. Undefined when a name cannot be bound.
 */
export function inRootScope(
  expression: Expression,
  place: Place,
  scope: Scope,
  depth = 0,
): string | undefined {
  if (depth > MAX_DEPTH) return undefined;
  const bindings = new Map<string, string>();
  const references = referencesIn(expression).map(({ names }) => names);
  for (const names of references) {
    const path = pathOf(names, place.module);
    if (bindings.has(path.join('.')) || !needsBinding(path, place.module)) continue;
    const uses = references.filter((other) => path.every((name, at) => other[at] === name));
    const value = bindingFor(path, uses, place, scope, depth + 1);
    if (value === undefined) return undefined;
    bindings.set(path.join('.'), value);
  }
  if (bindings.size === 0) return expression.text;
  const roots = new Set([...bindings.keys()].map((path) => path.replace(/\..*/, '')));
  const body = [...roots].reduce(
    (inner, root) => `[for ${root} in [tfauth.${root}] : ${inner}][0]`,
    expression.text,
  );
  const text = `[for tfauth in [${nested([...bindings])}] : ${body}][0]`;
  if (text.length <= MAX_LENGTH) return text;
  // A value as long as a CA bundle is left for the console to take from the state, where it can see it.
  return place.module.key === '' && !roots.has('each') && !roots.has('count') ? expression.text : undefined;
}

/** The leading names of a reference that get one binding, such as `data.type.name`. */
function pathOf(names: readonly string[], module: Module): readonly string[] {
  const [root, name = ''] = names;
  const isOutput = root === 'module' && !isRepeated(module.block('module', name));
  return names.slice(0, isOutput || root === 'data' || root === 'ephemeral' ? 3 : 2);
}

function needsBinding([root = '', name = '']: readonly string[], module: Module): boolean {
  if (['local', 'data', 'module', 'each', 'count', 'ephemeral'].includes(root)) return true;
  if (root === 'var' || root === 'path') return module.key !== '';
  // The console could read the root's resources itself, but Terraform 1.15 crashes on one that is deprecated.
  return module.block('resource', root, name) !== undefined;
}

function bindingFor(
  path: readonly string[],
  uses: readonly (readonly string[])[],
  place: Place,
  scope: Scope,
  depth: number,
): string | undefined {
  const [root, name = '', output = ''] = path;
  const { module, block, address } = place;
  const rewrite = (expression: Expression | undefined, from: Module, owner?: Block) =>
    expression && inRootScope(expression, { module: from, block: owner, address }, scope, depth);
  const native = module.key === '' ? path.join('.') : undefined;
  switch (root) {
    case 'local':
      return rewrite(module.local(name), module) ?? native;
    case 'var': {
      const caller = scope.configuration.callerOf(module);
      const given = caller?.call.body.attribute(name);
      const variable = module.block('variable', name)?.body;
      const preset = variable?.attribute('default')?.text;
      const passed = caller && given ? rewrite(given, caller.module, caller.call) : preset;
      const refusesNull = given && variable?.attribute('nullable')?.text === 'false';
      return passed && asType(refusesNull ? orDefault(passed, preset) : passed, variable?.attribute('type'));
    }
    case 'module': {
      const child = scope.configuration.childOf(module, name);
      if (!child || !output) return native;
      return rewrite(child.block('output', output)?.body.attribute('value'), child) ?? native;
    }
    case 'path':
      return name === 'module' ? quote(module.folder) : `path.${name}`;
    case 'each':
    case 'count': {
      const key = instanceKey(place);
      if (key === undefined || name !== 'value') return key;
      const collection = rewrite(block?.body.attribute('for_each'), module);
      return collection && `[for k, v in ${collection} : v if k == ${key}][0]`;
    }
    default:
      return fromState(path, uses, module, scope) ?? native;
  }
}

/** A value as a variable of this type holds it: with its optional attributes filled in, and a list made a set. */
function asType(text: string, type: Expression | undefined): string {
  const [inner] = type?.parts ?? [];
  if (type?.kind !== 'call' || !inner) return text;
  const unlessNull = (result: string) => `[for v in [${text}] : v == null ? null : ${result}][0]`;
  if (type.name === 'optional') return asType(orDefault(text, type.parts[1]?.text), inner);
  if (!type.text.includes('optional'))
    return type.name === 'set' ? `[for v in [${text}] : try(toset(v), v)][0]` : text;
  if (inner.kind === 'object') {
    const filled = inner.entries.flatMap(([name, shape]) =>
      name && shape.text.includes('optional')
        ? `${quote(name)}=${asType(`try(v[${quote(name)}], null)`, shape)}`
        : [],
    );
    return unlessNull(`merge(v, {${filled.join(',')}})`);
  }
  if (type.name === 'map') return unlessNull(`{for k, e in v : k => ${asType('e', inner)}}`);
  return type.name === 'tuple' ? text : unlessNull(`[for e in v : ${asType('e', inner)}]`);
}

/** A conditional would need both sides to be of one type. */
function orDefault(text: string, preset: string | undefined): string {
  return preset === undefined ? text : `[for v in [${text}] : [v, ${preset}][v == null ? 1 : 0]][0]`;
}

/** A resource or data source as state has it, with only the attributes that are used. */
function fromState(
  path: readonly string[],
  uses: readonly (readonly string[])[],
  module: Module,
  { objects }: Scope,
) {
  const address = [module.address, ...path].filter(Boolean).join('.');
  const instances = objects.filter((object) => withoutKeys(object.address) === address);
  if (instances.length === 0 || !instances.every((object) => object.address.startsWith(address)))
    return undefined;
  const wanted = uses.map((names) => names[path.length]);
  const entries = instances.map(({ address: whole, attributes }) => {
    const used = Object.entries(isRecord(attributes) ? attributes : {})
      .filter(([name]) => wanted.includes(name) || wanted.includes(undefined))
      .map(([name, value]) => [name, withoutType(value)]);
    return [
      whole.slice(address.length + 1, -1),
      `jsondecode(${quote(JSON.stringify(Object.fromEntries(used)))})`,
    ];
  });
  const [[key, only] = []] = entries;
  if (!key) return only;
  return key.startsWith('"')
    ? `{${entries.map((entry) => entry.join('=')).join(',')}}`
    : `[${entries.map(([, value]) => value).join(',')}]`;
}

/** The key, as HCL, of the block's instance in the address. */
function instanceKey({ module, block, address = '' }: Place): string | undefined {
  const steps = [...address.matchAll(/[^.[]+\.[^.[]+(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?/g)];
  const level = module.key === '' ? 0 : module.key.split('.').length;
  return block && steps[level]?.[1];
}

export function isRepeated(block: Block | undefined): boolean {
  return block?.body.names.some((name) => name === 'count' || name === 'for_each') ?? false;
}

function nested(entries: readonly (readonly [path: string, value: string])[]): string {
  const heads = new Set(entries.map(([path]) => path.replace(/\..*/, '')));
  const items = [...heads].map((head) => {
    const whole = entries.find(([path]) => path === head)?.[1];
    const parts = entries.flatMap(([path, value]) =>
      path.startsWith(`${head}.`) ? [[path.slice(head.length + 1), value] as const] : [],
    );
    return `"${head}"=${whole ?? nested(parts)}`;
  });
  return `{${items.join(',')}}`;
}
