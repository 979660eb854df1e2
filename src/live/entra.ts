import { CLOUDS } from '../clouds/registry.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { quote } from '../terraform/hcl/quote.ts';
import { isResource, originsOf, providerOf } from '../terraform/trace.ts';
import type { KubernetesBlock } from './blocks.ts';
import type { Connection } from './connection.ts';
import { all, any, hasNoItems, isEmpty, matches } from './hcl-text.ts';
import { clusterCloudOf, instancesOf, type Login } from './logins.ts';

const SECRETS = ['client_certificate', 'client_key', 'password', 'token'];
const AKS_HOST = quote(
  '^(https://)?[\\w.-]+[.](azmk8s[.]io|cx[.]prod[.]service[.]azk8s[.]cn|cx[.]aks[.]containerservice[.]azure[.]us)(:\\d+)?/?$',
);

/**
 * On an AKS cluster that uses Entra ID, `kube_config` has a username and empty secrets. The condition is true
 * for just such a block; undefined when the block cannot be one.
 */
export function traceEntra(
  { module }: KubernetesBlock,
  connection: Connection,
  configuration: Configuration,
): { condition: string; logins: Login[] } | undefined {
  const host = connection.get('host');
  const secrets = SECRETS.flatMap((name) => connection.get(name) ?? []);
  const origins = originsOf(secrets, module, configuration).filter(isResource);
  const clusters = origins.filter((origin) => clusterCloudOf(origin) === CLOUDS.aks);
  const mentionsAzure =
    configuration.providerMajors.has('hashicorp/azurerm') ||
    secrets.some(({ text }) => /aks|azure|kube_config/i.test(text));
  const isCertificateStyle = ['client_certificate', 'password'].some((name) => connection.get(name));
  if (!host || (clusters.length === 0 && !(isCertificateStyle && mentionsAzure))) return undefined;
  if (connection.exec.some(({ dynamic }) => !dynamic)) return undefined;

  const own = clusters.filter((origin) => origin.module === module);
  const hostsOf = (origin: (typeof own)[number]) =>
    `[for tfauth_cluster in ${instancesOf(origin)} : tfauth_cluster.kube_config[0].host]`;
  const isHostOf = (origin: (typeof own)[number]) => `can(index(${hostsOf(origin)}, ${host.text}))`;
  const username = connection.get('username');
  const exec = connection.get('exec');
  const onlyFromCluster = own.length === 0 && clusters.length === 1 && origins.length === 1;
  const hostOrigins = originsOf([host], module, configuration);
  const isItsHost =
    onlyFromCluster &&
    hostOrigins.every(
      (origin) =>
        isResource(origin) &&
        origin.block.line === clusters[0]?.block.line &&
        origin.module === clusters[0].module,
    );
  const condition = all([
    ...secrets.map(({ text }) => isEmpty(text)),
    ...connection.exec.map(({ dynamic }) => hasNoItems(dynamic?.forEach.text ?? '')),
    ...(exec ? [`!can(${exec.text}.command)`] : []),
    // An Entra token goes to an AKS cluster and nowhere else.
    isItsHost && hostOrigins.length > 0
      ? `!${isEmpty(host.text)}`
      : any([
          matches(AKS_HOST, host.text),
          ...(username ? [matches('"^clusterUser_"', username.text)] : []),
          ...own.map(isHostOf),
        ]),
  ]);
  const logins = (onlyFromCluster ? clusters : own).map((origin): Login => {
    return {
      cloud: CLOUDS.aks,
      role: 'traced',
      provider: providerOf(origin.block, origin.module, configuration),
      clusters: own.length > 1 ? `(${isHostOf(origin)} ? [{}] : [])` : '[{}]',
    };
  });
  return { condition, logins };
}
