import {
  type Block,
  bareName,
  type Expression,
  entryOf,
  expressionsIn,
  MAX_NESTING,
  type Reference,
  referencesIn,
} from '../hcl/syntax.ts';
import type { Configuration } from './index.ts';
import type { Module, ProviderBlock } from './module.ts';

/** A resource, data source or root variable that a value is built from. */
export type Origin =
  ResourceOrigin | { readonly mode: 'variable'; readonly name: string } | { readonly mode: 'unknown' };

export interface ResourceOrigin {
  readonly mode: 'data' | 'ephemeral' | 'resource';
  readonly type: string;
  readonly name: string;
  readonly module: Module;
  readonly block: Block;
  /** How its own module refers to it: `data.type.name`. */
  readonly reference: string;
}

/** A part of a resource that a value is built from. */
export interface Reading {
  readonly origin: ResourceOrigin;
  /** Attribute names, without indexes. Empty for the whole resource. */
  readonly path: readonly string[];
}

/** Follows references through locals, module inputs and module outputs, without evaluating anything. */
export function originsOf(...source: Parameters<typeof trace>): Origin[] {
  return trace(...source).origins;
}

export function readingsOf(...source: Parameters<typeof trace>): Reading[] {
  const { origins, references } = trace(...source);
  return origins.filter(isResource).flatMap((origin) => {
    const prefix = origin.reference.split('.');
    return references
      .filter(
        ({ module, names }) => module === origin.module && prefix.every((name, at) => names[at] === name),
      )
      .map(({ names }) => ({ origin, path: names.slice(prefix.length) }));
  });
}

function trace(expressions: readonly Expression[], start: Module, configuration: Configuration) {
  const origins: Origin[] = [];
  const references: { names: readonly string[]; module: Module }[] = [];
  const seen = new Set<string>();
  const pending = expressions.map((expression) => ({ expression, module: start }));
  const follow = (expression: Expression | undefined, module: Module) => {
    if (expression) pending.push({ expression, module });
  };

  const visit = ({ names }: Reference, module: Module) => {
    const [root = '', first = '', second] = names;
    const id = [module.key, ...names.slice(0, ['data', 'ephemeral', 'module'].includes(root) ? 3 : 2)].join(
      ' ',
    );
    references.push({ names, module });
    if (seen.has(id)) return;
    seen.add(id);
    if (root === 'local') follow(module.local(first), module);
    else if (root === 'var') {
      const caller = configuration.callerOf(module);
      if (caller) follow(caller.call.body.attribute(first), caller.module);
      else origins.push({ mode: 'variable', name: first });
    } else if (root === 'module') {
      const child = configuration.childOf(module, first);
      if (!child) origins.push({ mode: 'unknown' });
      else for (const output of outputsOf(child, second)) follow(output.body.attribute('value'), child);
    } else origins.push(...resourceAt(names, module));
  };

  for (const { expression, module } of pending) {
    for (const reference of referencesIn(expression)) visit(reference, module);
  }
  return { origins, references };
}

/**
 * The narrowest written expression that holds the value of a reference such as `local.cluster.host`, through locals,
 * module inputs and module outputs. Tracing that leaves out the origins of the object's other entries.
 */
export function definitionOf(
  expression: Expression,
  module: Module,
  configuration: Configuration,
): { expression: Expression; module: Module } {
  let at = { expression, module };
  let keys: string[] = [];
  for (let step = 0; step < MAX_NESTING; step++) {
    const { expression: value, module: scope } = at;
    const isPlain = value.kind === 'reference' && value.text === value.names.join('.');
    const [root, name = '', ...rest] = isPlain ? value.names : [];
    keys = [...rest, ...keys];
    let next: { expression: Expression | undefined; module: Module } | undefined;
    if (root === 'local') next = { expression: scope.local(name), module: scope };
    else if (root === 'var') {
      const caller = configuration.callerOf(scope);
      next = caller && { expression: caller.call.body.attribute(name), module: caller.module };
    } else if (root === 'module') {
      const child = configuration.childOf(scope, name);
      const output = child?.block('output', keys.shift() ?? '');
      next = child && { expression: output?.body.attribute('value'), module: child };
    } else if (value.kind === 'object' && value.entries.every(([key]) => key !== undefined))
      next = { expression: entryOf(value, keys.shift() ?? ''), module: scope };
    if (!next?.expression) break;
    at = { expression: next.expression, module: next.module };
  }
  return at;
}

/** The origins of some expressions, and of the data sources among those, however far back. */
export function upstreamOf(
  expressions: readonly Expression[],
  module: Module,
  configuration: Configuration,
): Origin[] {
  const origins = originsOf(expressions, module, configuration);
  const seen = new Set<string>();
  for (const origin of origins) {
    if (!isResource(origin) || origin.mode === 'resource' || seen.has(addressOf(origin))) continue;
    seen.add(addressOf(origin));
    origins.push(...originsOf(expressionsIn(origin.block.body), origin.module, configuration));
  }
  return origins;
}

/** Whether a value may wait for a managed resource, and so be unknown at plan. */
export function mayBeDeferred(
  expressions: readonly Expression[],
  module: Module,
  configuration: Configuration,
): boolean {
  return upstreamOf(expressions, module, configuration).some((origin) => {
    if (!isResource(origin)) return origin.mode === 'unknown';
    return origin.mode === 'resource' || origin.block.body.names.includes('depends_on');
  });
}

export function isResource(origin: Origin): origin is ResourceOrigin {
  return 'block' in origin;
}

export function addressOf({ module, reference }: ResourceOrigin): string {
  return module.key === '' ? reference : `${module.address}.${reference}`;
}

/** A provider configuration. With no block, the provider is configured by its environment alone. */
export interface ProviderOrigin {
  readonly module: Module;
  readonly key: string;
  readonly block: ProviderBlock | undefined;
}

/** The provider configuration that a resource uses, which a child module may inherit or be passed. */
export function providerOf(resource: Block, module: Module, configuration: Configuration): ProviderOrigin {
  const implied = (resource.labels[0] ?? '').replace(/_.*/, '');
  return resolveProvider(bareName(resource.body.attribute('provider')) ?? implied, module, configuration);
}

/** A module inherits only a provider of the same source address, whatever its callers name that. */
export function resolveProvider(
  wanted: string,
  module: Module,
  configuration: Configuration,
  source = module.providerSource(wanted.replace(/[.[].*/s, '')),
): ProviderOrigin {
  const key = wanted.replace(/\[.*/, '');
  const isSource = (of: Module, name: string) => of.providerSource(name.replace(/\..*/, '')) === source;
  const block = isSource(module, key) ? module.provider(key) : undefined;
  const caller = configuration.callerOf(module);
  const isConfigured = block?.body.names.some((name) => name !== 'alias' && name !== 'version');
  if (isConfigured || !caller) return { module, key, block };
  const passed = caller.call.body.attribute('providers');
  const entries = passed?.kind === 'object' && isSource(module, key) ? passed.entries : [];
  const mapped = bareName(
    entries.find(([name], at) => (name ?? bareName(passed?.parts[2 * at])) === key)?.[1],
  );
  if (mapped) return resolveProvider(mapped, caller.module, configuration);
  const inherited = caller.module.defaultProviders.find(({ name }) => isSource(caller.module, name));
  return resolveProvider(inherited?.key ?? key, caller.module, configuration, source);
}

function outputsOf(module: Module, name: string | undefined): readonly Block[] {
  const named = name === undefined ? undefined : module.block('output', name);
  return named ? [named] : module.blocks('output');
}

function resourceAt(names: readonly string[], module: Module): ResourceOrigin[] {
  const mode = names[0] === 'data' || names[0] === 'ephemeral' ? names[0] : 'resource';
  const [type, name] = mode === 'resource' ? names : names.slice(1);
  const block = type && name ? module.block(mode, type, name) : undefined;
  if (!type || !name || !block) return [];
  const reference = mode === 'resource' ? `${type}.${name}` : `${mode}.${type}.${name}`;
  return [{ mode, type, name, module, block, reference }];
}
