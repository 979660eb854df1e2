import type { CloudName } from '../clouds/cloud.ts';

/** Hosts, user names, refusals and resource types that only a cluster of one cloud has. */
const OF_CLUSTER: Readonly<Record<CloudName, RegExp>> = {
  eks: /\.eks\.amazonaws\.com|\.api\.aws\b|"arn:aws[\w-]*:(?:iam|sts):|\baws_eks_|\baws-auth\b/,
  gke: /\.gke\.goog\b|\.gserviceaccount\.com"|\["container\.\w+\.|\bgoogle_(?:container_|client_config)/,
  aks: /\.azmk8s\.io\b|Update role assignment|resource in Azure|\bazurerm_kubernetes_/,
};

/** Resource types, providers and APIs of one cloud, which may have nothing to do with a cluster. */
const OF_CLOUD: Readonly<Record<CloudName, RegExp>> = {
  eks: /\baws_[a-z]|\/aws"\]|provider\["aws"|operation error (?:S3|STS|DynamoDB)/,
  gke: /\bgoogle_[a-z]|\/google(?:-beta)?"\]|provider\["google|googleapi/,
  aks: /\bazurerm_[a-z]|\/azurerm"\]|provider\["azurerm"|AADSTS|\.core\.windows\.net/,
};

export function clustersNamedIn(text: string): CloudName[] {
  return matching(OF_CLUSTER, text);
}

export function cloudsNamedIn(text: string): CloudName[] {
  return matching(OF_CLOUD, text);
}

/** The cloud, if the names all agree. */
export function onlyCloud(names: Iterable<CloudName>): CloudName | undefined {
  const [first, ...others] = new Set(names);
  return others.length === 0 ? first : undefined;
}

function matching(patterns: Readonly<Record<CloudName, RegExp>>, text: string): CloudName[] {
  return (Object.keys(patterns) as CloudName[]).filter((name) => patterns[name].test(text));
}
