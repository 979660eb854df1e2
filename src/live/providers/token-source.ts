import { cached } from '../../base/cached.ts';
import type { ArgumentSchema, Cloud, TokenSource } from '../../clouds/cloud.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  isResource,
  type Origin,
  originsOf,
  type ProviderOrigin,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { all, choose, isFalse, isTrue, object, orNull } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { type Body, type Expression, isBlank, referencesIn } from '../../terraform/hcl/syntax.ts';
import type { IdentityRole } from '../protocol.ts';
import { resolveAlias } from './connection.ts';

/** A block, and those of its arguments that decide an identity. */
export interface Evaluable {
  readonly module: Module;
  readonly body: Body;
  readonly schema: ArgumentSchema;
}

/** A cloud provider configuration that may be the identity behind a block's token. */
export interface ProviderIdentity {
  readonly cloud: Cloud;
  readonly role: IdentityRole;
  readonly provider: ProviderOrigin;
  /** HCL for a list of clusters: one when the block's token came from this identity, and otherwise none. */
  readonly clusters?: string | undefined;
  /** A token source in another module that chooses the account. The override cannot refer to its arguments. */
  readonly foreignSource?: Evaluable | undefined;
}

export interface TokenTrace {
  readonly identities: readonly ProviderIdentity[];
  /** Set when the token is one auth data source's or nothing, so that its cloud is known before it is read. */
  readonly certain?: { readonly cloud: Cloud; readonly when: string };
}

/** Each block lists every identity that it may try, so the overrides grow with blocks times identities. */
const MAX_PAIRS = 100_000;

const fallbacks = new WeakMap<Configuration, Map<Cloud, ProviderIdentity[]>>();

/** Finds the auth data sources that a token expression draws on, and the cloud providers behind them. */
export function traceToken(token: Expression, module: Module, configuration: Configuration): TokenTrace {
  const origins = originsOf([token], module, configuration);
  const identities: ProviderIdentity[] = [];
  for (const origin of origins.filter(isResource)) {
    const { cloud, source } = tokenSourceOf(origin) ?? {};
    if (!cloud || !source) continue;
    const provider = providerOf(origin.block, origin.module, configuration);
    const identity = (clusters: string): ProviderIdentity => ({ cloud, role: 'traced', provider, clusters });
    // Another module's source cannot be named here, so it counts only when the token has no other origin.
    if (origin.module !== module) {
      if (origins.length === 1) identities.push(...sourceIdentity(origin, undefined, configuration));
      continue;
    }
    const read = soleRead(token, origin, source.tokenAttribute);
    if (read) {
      const clusters = `[${clusterOf(origin, source, read.instance)}]`;
      return { identities: [identity(clusters)], certain: { cloud, when: read.when } };
    }
    identities.push(identity(matchingClusters(origin, source, token)));
  }
  return { identities };
}

/**
 * The identity of a token that surely came from this source. `from` is the module whose override may refer to the
 * source's arguments, if any may.
 */
export function sourceIdentity(
  origin: ResourceOrigin,
  from: Module | undefined,
  configuration: Configuration,
): ProviderIdentity[] {
  const { cloud, source } = tokenSourceOf(origin) ?? {};
  if (!cloud || !source) return [];
  const { module, block } = origin;
  const identity = { cloud, role: 'traced', provider: providerOf(block, module, configuration) } as const;
  if (module === from)
    return [{ ...identity, clusters: `[${clusterOf(origin, source, `${instancesOf(origin)}[0]`)}]` }];
  const schema = source.identityArguments;
  const foreignSource = schema && { module, body: block.body, schema };
  return [{ ...identity, clusters: schema ? '[{ source = {} }]' : '[{}]', foreignSource }];
}

/** The cloud providers to try for a token that could not be traced, each cloud's default first. */
export function fallbackIdentities(
  configuration: Configuration,
  clouds: readonly Cloud[],
): ProviderIdentity[] {
  const byCloud = cached(fallbacks, configuration, () => new Map<Cloud, ProviderIdentity[]>());
  return clouds.flatMap((cloud) => cached(byCloud, cloud, () => rootIdentities(configuration, cloud)));
}

function rootIdentities({ root, modules }: Configuration, cloud: Cloud): ProviderIdentity[] {
  const rank = (name: string) => cloud.providerTypes.indexOf(root.providerType(name));
  const blocks = root.providers
    .filter(({ name }) => rank(name) !== -1)
    .sort((a, b) => rank(a.name) - rank(b.name));
  const main = blocks.find(({ alias }) => !alias);
  const pairs = blocks.length * modules.reduce((sum, { providers }) => sum + providers.length, 0);
  return blocks
    .filter((block) => block === main || pairs <= MAX_PAIRS)
    .sort((a, b) => Number(b === main) - Number(a === main))
    .map((block) => {
      return {
        cloud,
        role: block === main ? 'default' : 'other',
        provider: { module: root, key: block.key, block },
      };
    });
}

/** The identities for a block with this token, whether or not the block can be live. */
export function identitiesFor(token: Expression | undefined, module: Module, configuration: Configuration) {
  const { identities = [], certain } = token ? traceToken(token, module, configuration) : {};
  return {
    identities: [...identities, ...fallbackIdentities(configuration, token && !certain ? ALL_CLOUDS : [])],
    cloud: certain && choose(certain.when, quote(certain.cloud.name), 'null'),
  };
}

export function tokenSourceOf(origin: ResourceOrigin): { cloud: Cloud; source: TokenSource } | undefined {
  const sources = ALL_CLOUDS.flatMap((cloud) => cloud.tokenSources.map((source) => ({ cloud, source })));
  return sources.find(({ source }) => origin.mode !== 'resource' && source.type === origin.type);
}

export function clusterCloudOf(origin: Origin): Cloud | undefined {
  return ALL_CLOUDS.find(({ clusterTypes }) => isResource(origin) && clusterTypes.includes(origin.type));
}

/** HCL for the list of a resource's instances. */
export function instancesOf({ block, reference }: ResourceOrigin): string {
  if (block.body.names.includes('count')) return reference;
  return block.body.names.includes('for_each') ? `values(${reference})` : `[${reference}]`;
}

function matchingClusters(origin: ResourceOrigin, source: TokenSource, token: Expression): string {
  const isTheToken = `tfauth_source.${source.tokenAttribute} == ${token.text}`;
  const cluster = clusterOf(origin, source, 'tfauth_source');
  return `try([for tfauth_source in ${instancesOf(origin)} : ${cluster} if ${isTheToken}], [])`;
}

/** HCL for what minting needs from one instance of a source. */
function clusterOf({ block }: ResourceOrigin, source: TokenSource, instance: string): string {
  function textOf(name: string): string | undefined {
    const argument = block.body.attribute(name);
    if (!argument) return undefined;
    // The argument is known even while the read is deferred, but `count` and `each` exist only in its block.
    const isPortable = !referencesIn(argument).some(
      ({ names: [root] }) => root === 'count' || root === 'each',
    );
    return orNull(isPortable ? argument.text : `${instance}.${name}`);
  }
  const { cluster, identityArguments } = source;
  return object([
    ...Object.entries(cluster).map(([key, name]) => [key, textOf(name)] as const),
    [
      'source',
      identityArguments && object(Object.keys(identityArguments).map((name) => [name, textOf(name)])),
    ],
  ]);
}

export interface SoleRead {
  /** HCL for the instance that is read: `data.a.b[0]`. */
  readonly instance: string;
  /** HCL: the expression has a value. This is known even while the read is deferred. */
  readonly when: string;
}

/** Recognises an expression that gives one resource's attribute, or else null or "". */
export function soleRead(
  written: Expression,
  origin: ResourceOrigin,
  attribute: string,
  depth = 0,
): SoleRead | undefined {
  const expression = resolveAlias(written, origin.module);
  const [first, second, third] = expression.parts;
  const readIf = (part: Expression | undefined, test: string) => {
    const read = part && depth < 8 ? soleRead(part, origin, attribute, depth + 1) : undefined;
    return read && { instance: read.instance, when: all([test, read.when]) };
  };
  if (expression.kind === 'conditional' && first) {
    if (isBlank(third)) return readIf(second, isTrue(first.text));
    return isBlank(second) ? readIf(third, isFalse(first.text)) : undefined;
  }
  if (expression.kind === 'call') {
    const index = indexIn(first, origin, attribute) ?? '';
    const isTried = expression.name === 'try' && !third && isBlank(second) && ['[0]', '.0'].includes(index);
    const isOnly = expression.name === 'one' && ['[*]', '.*'].includes(index);
    if (!(isTried || isOnly) || !origin.block.body.names.includes('count')) return undefined;
    return { instance: `${origin.reference}[0]`, when: `(length(${origin.reference}) > 0)` };
  }
  const index = indexIn(expression, origin, attribute);
  return index === undefined || index.includes('*')
    ? undefined
    : { instance: origin.reference + index, when: 'true' };
}

/** The text between the resource and the attribute: `[0]` in `data.a.b[0].c`. */
function indexIn(expression: Expression | undefined, { reference }: ResourceOrigin, attribute: string) {
  if (expression?.kind !== 'reference' || expression.names.join('.') !== `${reference}.${attribute}`)
    return undefined;
  const { text } = expression;
  const isPlain = text.startsWith(reference) && text.endsWith(`.${attribute}`);
  return isPlain ? text.slice(reference.length, -attribute.length - 1) : undefined;
}
