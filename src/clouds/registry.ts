import { cached } from '../base/cached.ts';
import { aks } from './aks/index.ts';
import type { Cloud, CloudClient, CloudName } from './cloud.ts';
import { eks } from './eks/index.ts';
import { gke } from './gke/index.ts';

export const CLOUDS: Readonly<Record<CloudName, Cloud>> = { eks, gke, aks };
export const ALL_CLOUDS: readonly Cloud[] = Object.values(CLOUDS);

/** Recognises a token's cloud by the token's shape. */
export function cloudOf(token: string | undefined): Cloud | undefined {
  return token ? ALL_CLOUDS.find(({ tokenPattern }) => new RegExp(tokenPattern).test(token)) : undefined;
}

const clients = new Map<Cloud, Promise<CloudClient>>();

/** Loads a cloud's client on first use. */
export function clientOf(cloud: Cloud): Promise<CloudClient> {
  return cached(clients, cloud, () => cloud.load());
}
