/** Finds whose token a block has, as far as that is certain. */
import type { ClusterEntry } from '../../base/settings/cluster-entry.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { CLOUDS } from '../../clouds/registry.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { Connection } from '../../live/providers/connection.ts';
import { traceEntra } from '../../live/providers/entra.ts';
import { soleRead, tokenSourceOf } from '../../live/providers/token-source.ts';
import { isResource, originsOf, type ProviderOrigin, providerOf } from '../../terraform/config/trace.ts';
import { EMPTY_BODY, type Expression, literalString, referencesIn } from '../../terraform/hcl/syntax.ts';
import type { Row, Subject } from '../render.ts';
import type { Login } from './plugin.ts';
import { definitionOf, type Given, givenIn, givenValues, NoEquivalent } from './values.ts';

export interface BlockIdentity extends Pick<Login, 'label' | 'provider' | 'source' | 'version'> {
  readonly cloud: Cloud;
  /** HCL: the block has the token. */
  readonly when: string;
}

const PIN_ADVICE = 'Pin the identity for its host in .tfauth.yaml';

export function identityOf(row: Row, subject: Subject, connection: Connection): BlockIdentity {
  const token = connection.get('token');
  if (!token) return entraIdentity(row, subject, connection);
  const identity = tracedIdentity(token, subject) ?? pinnedIdentity(row, subject, connection);
  if (identity) return identity;
  throw new NoEquivalent(
    `its token does not come from one auth data source, so tfauth cannot tell whose it is. ${PIN_ADVICE}`,
  );
}

function tracedIdentity(token: Expression, subject: Subject): BlockIdentity | undefined {
  const { block, configuration } = subject;
  const { expression, module } = definitionOf({ expression: token, module: block.module }, configuration);
  for (const origin of originsOf([expression], module, configuration).filter(isResource)) {
    const { cloud, source } = tokenSourceOf(origin) ?? {};
    const read = source && origin.module === module && soleRead(expression, origin, source.tokenAttribute);
    if (!cloud || !read) continue;
    const isLocal = module === block.module;
    if (!isLocal && read.when !== 'true')
      throw new NoEquivalent(`whether it has a token is decided in ${module.address || 'the root module'}`);
    const { body } = origin.block;
    // `count` and `each` mean nothing outside the source's block, but its instance has the same values.
    const attribute = (name: string): Expression | undefined => {
      const written = body.attribute(name);
      const isOwn =
        written && referencesIn(written).some(({ names }) => /^(count|each)$/.test(names[0] ?? ''));
      return isOwn ? { kind: 'reference', names: [], text: `${read.instance}.${name}`, parts: [] } : written;
    };
    const scope = { configuration, from: module, to: block.module, label: origin.reference };
    const provider = providerOf(origin.block, module, configuration);
    return {
      ...ofProvider(cloud, provider, subject, givenIn({ ...body, attribute }, {}, scope)),
      when: read.when,
    };
  }
  return undefined;
}

function entraIdentity(row: Row, subject: Subject, connection: Connection): BlockIdentity {
  if (row.authentication !== 'AKS token')
    throw new NoEquivalent(
      'it needs one only if its cluster uses Entra ID, which doctor learns from a cluster that it can reach, without --offline',
    );
  const [only, ...others] = traceEntra(subject.block, connection, subject.configuration)?.identities ?? [];
  const isTraced = only && others.every(({ provider }) => provider.block === only.provider.block);
  const identity = isTraced
    ? ofProvider(CLOUDS.aks, only.provider, subject, givenValues({}))
    : pinnedIdentity(row, subject, connection);
  if (identity) return identity;
  throw new NoEquivalent(`tfauth cannot tell which azurerm provider reads its cluster. ${PIN_ADVICE}`);
}

function ofProvider(cloud: Cloud, origin: ProviderOrigin, subject: Subject, source: Given): BlockIdentity {
  const { configuration, block } = subject;
  const label = `provider "${origin.key}"`;
  const scope = { configuration, from: origin.module, to: block.module, label };
  const provider = givenIn(origin.block?.body ?? EMPTY_BODY, cloud.identityArguments, scope);
  const version = configuration.providerVersions.get(`hashicorp/${cloud.providerTypes[0]}`);
  return { cloud, label, provider, source, version, when: 'true' };
}

/** An entry that names no identity says whose the token is only if tfauth itself mints it, for `tokenEnv`. */
function pinnedIdentity(
  row: Row,
  { block, configuration, settings }: Subject,
  { get }: Connection,
): BlockIdentity | undefined {
  const [host, token] = ['host', 'token'].map((name) => {
    const expression = get(name);
    return expression && definitionOf({ expression, module: block.module }, configuration);
  });
  const variable = token?.module === configuration.root && token.expression.text.replace(/^var\./, 'TF_VAR_');
  const pinOf = (entry: ClusterEntry) => CLOUDS[entry.cloud].pin(entry);
  const address = row.host ?? literalString(host?.expression);
  const entry =
    settings.clusters.find(({ tokenEnv }) => tokenEnv === variable) ??
    settings.clusters.find((each) => isSameHost(each.host, address) && pinOf(each).choosesPrincipal);
  if (!entry) return undefined;
  const pin = pinOf(entry);
  const [provider, source] = [givenValues(pin.arguments), givenValues(pin.cluster)];
  return { cloud: CLOUDS[entry.cloud], label: '.tfauth.yaml', provider, source, when: 'true' };
}
