import type { Request } from '../serve.ts';
import { type Directory, PROJECT } from './directory.ts';
import { apiError } from './errors.ts';

export const LOCATION = 'europe-west1';

export interface ClusterOptions {
  readonly name: string;
  /** The API server's URL. */
  readonly host: string;
  /** PEM. */
  readonly ca: string;
  readonly location?: string;
  /** More fields of the API's Cluster, or other values for the usual ones. */
  readonly fields?: Record<string, unknown>;
}

export interface Clusters {
  readonly all: Set<ReturnType<typeof newCluster>>;
  /** Zones that a list admits to having missed. */
  missingZones: string[];
}

export function newCluster({ name, host, ca, location = LOCATION, fields }: ClusterOptions) {
  return {
    name,
    location,
    status: 'RUNNING',
    endpoint: new URL(host).host,
    masterAuth: { clusterCaCertificate: Buffer.from(ca).toString('base64') },
    // The google provider reads through these without checking that they are there.
    legacyAbac: {},
    networkConfig: {},
    addonsConfig: {},
    ipAllocationPolicy: {},
    shieldedNodes: {},
    ...fields,
  };
}

/** The GKE API's clusters.get and clusters.list. */
export function answerContainer(request: Request, clusters: Clusters, directory: Directory) {
  const caller = directory.caller(request);
  const [, project, location, name] =
    /^\/v1(?:beta1)?\/projects\/([^/]+)\/locations\/([^/]+)\/clusters(?:\/([^/]+))?$/.exec(
      request.url.pathname,
    ) ?? [];
  if (request.method !== 'GET' || !project) throw apiError(404, 'Method not found.');
  const permission = `container.clusters.${name ? 'get' : 'list'}`;
  if (project !== PROJECT || directory.isDenied(caller, permission))
    throw apiError(403, `Required "${permission}" permission(s) for "${project}".`);
  const there = [...clusters.all].filter((cluster) => location === '-' || cluster.location === location);
  // Google leaves empty lists out.
  if (!name) {
    return {
      ...(there.length > 0 && { clusters: there }),
      ...(clusters.missingZones.length > 0 && { missingZones: clusters.missingZones }),
    };
  }
  const cluster = there.find((each) => each.name === name);
  if (!cluster) throw apiError(404, `Not found: projects/${project}/locations/${location}/clusters/${name}.`);
  return cluster;
}
