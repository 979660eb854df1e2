import { CLOUDS } from '../../clouds/registry.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import {
  addressOf,
  isResource,
  originsOf,
  providerOf,
  type ResourceOrigin,
} from '../../terraform/config/trace.ts';
import { all, any, choose, hasNoItems, isEmpty, isSet, matches } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from './blocks.ts';
import type { Connection } from './connection.ts';
import { clusterCloudOf, instancesOf, type ProviderIdentity } from './token-source.ts';

export interface EntraTrace {
  /** HCL: the block has no secret at all, and its host is an AKS cluster. */
  readonly condition: string;
  readonly identities: readonly ProviderIdentity[];
}

const SECRETS = ['client_certificate', 'client_key', 'password', 'token'];
const AKS_HOST = quote(
  '^(https://)?[\\w.-]+[.](azmk8s[.]io|cx[.]prod[.]service[.]azk8s[.]cn|cx[.]aks[.]containerservice[.]azure[.]us)(:\\d+)?/?$',
);

/**
 * On an AKS cluster that uses Entra ID, `kube_config` has a username and empty secrets. Returns undefined if the
 * block cannot have been filled from such a `kube_config`.
 */
export function traceEntra(
  { module }: KubernetesBlock,
  connection: Connection,
  configuration: Configuration,
): EntraTrace | undefined {
  const host = connection.get('host');
  const hasOwnCredential =
    SECRETS.some(connection.isAlwaysSet) || connection.exec.some(({ dynamic }) => !dynamic);
  if (!host || hasOwnCredential) return undefined;
  const secrets = SECRETS.flatMap((name) => connection.get(name) ?? []);
  const sources = originsOf(secrets, module, configuration).filter(isResource);
  const clusters = sources.filter((origin) => clusterCloudOf(origin) === CLOUDS.aks);
  if (clusters.length === 0 && !looksLikeAks(connection, secrets, configuration)) return undefined;

  const identity = (cluster: ResourceOrigin, when: string): ProviderIdentity => ({
    cloud: CLOUDS.aks,
    role: 'traced',
    provider: providerOf(cluster.block, cluster.module, configuration),
    clusters: choose(when, '[{}]', '[]'),
  });
  // Only this module's clusters can be named here. Another's counts when the secrets have no other source.
  const own = clusters.filter((cluster) => cluster.module === module);
  const foreign = own.length === 0 && sources.length === 1 ? clusters[0] : undefined;
  const hostOrigins = originsOf([host], module, configuration).map((it) => isResource(it) && addressOf(it));
  const isForeignHost = foreign && hostOrigins.length === 1 && hostOrigins[0] === addressOf(foreign);
  // An Entra token goes to an AKS cluster and nowhere else.
  const isAks = isForeignHost ? isSet(host.text) : isAksHost(host, connection, own);
  return {
    condition: all([...secrets.map(({ text }) => isEmpty(text)), hasNoPlugin(connection), isAks]),
    identities: foreign
      ? [identity(foreign, 'true')]
      : own.map((cluster) => identity(cluster, own.length === 1 ? 'true' : isHostOf(cluster, host))),
  };
}

/** Guesses whether a certificate-style block that is fed from variables or remote state is for AKS. */
function looksLikeAks(
  { get }: Connection,
  secrets: readonly Expression[],
  { providerVersions }: Configuration,
) {
  const isCertificateStyle = ['client_certificate', 'password'].some(get);
  const mentionsAzure = secrets.some(({ text }) => /aks|azure|kube_config/i.test(text));
  return isCertificateStyle && (mentionsAzure || providerVersions.has('hashicorp/azurerm'));
}

function hasNoPlugin({ get, exec }: Connection): string {
  const attribute = get('exec');
  return all([
    ...exec.map(({ dynamic }) => (dynamic ? hasNoItems(dynamic.forEach.text) : 'false')),
    attribute ? `!can(${attribute.text}.command)` : 'true',
  ]);
}

function isAksHost(host: Expression, { get }: Connection, clusters: readonly ResourceOrigin[]): string {
  const username = get('username');
  return any([
    matches(AKS_HOST, host.text),
    username ? matches('"^clusterUser_"', username.text) : 'false',
    ...clusters.map((cluster) => isHostOf(cluster, host)),
  ]);
}

function isHostOf(cluster: ResourceOrigin, host: Expression): string {
  const hosts = `[for tfauth_cluster in ${instancesOf(cluster)} : tfauth_cluster.kube_config[0].host]`;
  return `can(index(${hosts}, ${host.text}))`;
}
