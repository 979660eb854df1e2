import { aks } from './aks/index.ts';
import type { Cloud, CloudClient, CloudName } from './cloud.ts';
import { eks } from './eks/index.ts';
import { gke } from './gke/index.ts';

export const CLOUDS: Readonly<Record<CloudName, Cloud>> = { eks, gke, aks };
export const ALL_CLOUDS: readonly Cloud[] = Object.values(CLOUDS);

/** A token says which cloud it is from. */
export function cloudOf(token: string | undefined): Cloud | undefined {
  return token ? ALL_CLOUDS.find(({ tokenPattern }) => new RegExp(tokenPattern).test(token)) : undefined;
}

const clients = new Map<Cloud, Promise<CloudClient>>();

/** One client for each cloud, so that logins are shared. */
export function clientOf(cloud: Cloud): Promise<CloudClient> {
  const client = clients.get(cloud) ?? cloud.load();
  clients.set(cloud, client);
  return client;
}
