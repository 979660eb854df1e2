import { isRecord } from '../../base/json.ts';
import type { ArgumentSchema, Cloud } from '../../clouds/cloud.ts';
import { type ProviderOrigin, providerOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { object } from '../../terraform/hcl/build.ts';
import type { Body } from '../../terraform/hcl/syntax.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import type { Place } from '../../terraform/query/root-scope.ts';
import type { Spec } from '../broker/request.ts';
import { constantIdentity, copyIdentity } from '../override/identity-args.ts';
import { fallbackIdentities, tokenSourceOf } from '../providers/token-source.ts';
import type { Provenance } from './provenance.ts';

type Login = Spec['logins'][number];
type Values = Record<string, unknown>;

export interface Logins {
  readonly logins: Login[];
  /** Nothing proves where the token is from. Only a proof, or an entry in the settings file, lets tfauth renew it. */
  readonly isFromOutside: boolean;
}

/**
 * The cloud providers that may mint for kubectl or helm, as an override would list them for a provider block.
 * `known` are all of the configuration's auth data sources.
 */
export async function loginsFor(
  cloud: Cloud,
  provenance: Provenance | undefined,
  known: readonly ResourceOrigin[],
  query: TerraformQuery,
): Promise<Logins> {
  const { configuration } = query.context;
  const sources = provenance?.sources ?? known.filter((source) => tokenSourceOf(source)?.cloud === cloud);
  const stored = provenance?.stored;
  const [ofSources, others] = await Promise.all([
    Promise.all(sources.map((source) => sourceLogin(cloud, source, stored, query))),
    Promise.all(
      fallbackIdentities(configuration, [cloud]).map(({ role, provider }) =>
        login(cloud, role, provider, query),
      ),
    ),
  ]);
  const identityOf = (each: Login) =>
    JSON.stringify([each.provider, each.arguments, each.clusters?.[0]?.source]);
  // A source names its cluster only if the token is surely that source's.
  const unnamed = ofSources.map((each) => ({
    ...each,
    clusters: [{ name: undefined, location: undefined, source: each.clusters?.[0]?.source }],
  }));
  const distinct = [...new Map(unnamed.map((each) => [identityOf(each), each])).values()];
  const untraced = (each: Login): Login => ({ ...each, role: 'other' });
  if (!provenance || distinct.length > 1)
    return { logins: [...others, ...distinct.map(untraced)], isFromOutside: true };
  const own = sources.length === 1 ? ofSources : distinct;
  return provenance.isInferred
    ? { logins: [...own.map(untraced), ...others], isFromOutside: true }
    : { logins: [...own, ...others], isFromOutside: false };
}

async function sourceLogin(
  cloud: Cloud,
  origin: ResourceOrigin,
  stored: Provenance['stored'],
  query: TerraformQuery,
): Promise<Login> {
  const { module, block } = origin;
  const { cluster = {}, identityArguments } = tokenSourceOf(origin)?.source ?? {};
  const place = { module, block, address: stored?.address };
  const attributes = isRecord(stored?.attributes) ? stored.attributes : undefined;
  const text = async (name = '') => {
    const written = block.body.attribute(name);
    const value = written && (attributes?.[name] ?? (await query.value(written.text, place))?.value);
    return typeof value === 'string' ? value : undefined;
  };
  const [provider, name, location, source] = await Promise.all([
    login(cloud, 'traced', providerOf(block, module, query.context.configuration), query),
    text(cluster.name),
    text(cluster.location),
    // With its arguments unknown the source is left empty, which stops tfauth from minting as its caller.
    identityArguments && valuesOf(block.body, identityArguments, place, query).then((values) => values ?? {}),
  ]);
  return { ...provider, clusters: [{ name, location, source }] };
}

async function login(
  cloud: Cloud,
  role: Login['role'],
  { module, key, block }: ProviderOrigin,
  query: TerraformQuery,
): Promise<Login> {
  const values = block ? await valuesOf(block.body, cloud.identityArguments, { module }, query) : {};
  return { cloud: cloud.name, role, provider: key, arguments: values, partial: !values };
}

async function valuesOf(
  body: Body,
  schema: ArgumentSchema,
  place: Place,
  query: TerraformQuery,
): Promise<Values | undefined> {
  const constant = constantIdentity(body, schema);
  const copy = constant ? undefined : copyIdentity(body, schema);
  if (!copy) return constant;
  const { value } = (await query.value(object([...copy.plain, ...copy.secret]), place)) ?? {};
  return isRecord(value) ? { ...value, ...copy.withheld } : undefined;
}
