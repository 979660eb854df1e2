import type { Environment } from '../../base/environment.ts';
import type { Settings } from '../../base/settings/index.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { type Candidate, candidatesFor } from '../broker/identity.ts';
import { TOKEN_VARIABLE } from '../protocol.ts';
import type { Logins } from './logins.ts';

/** Where a cloud's login is looked for. */
export interface Surroundings {
  readonly env: Environment;
  readonly folder: string;
  readonly settings: Settings;
}

/** A token, and what is known of the cluster that it is for. */
export interface GivenToken {
  readonly cloud: Cloud;
  readonly token: string;
  readonly host: string | undefined;
  readonly name: string | undefined;
}

/** The identities that could mint in a token's place. The environment's is the last. */
export function candidatesIn(
  { env, folder, settings }: Surroundings,
  { cloud, token, host, name }: GivenToken,
  { logins, isFromOutside }: Logins = { logins: [], isFromOutside: true },
): Candidate[] {
  const parsed = {
    request: { env: { ...env, [TOKEN_VARIABLE]: token }, cwd: folder, dropsStateOnError: false },
    spec: { host, name, logins, outside: isFromOutside },
    secrets: undefined,
    known: undefined,
    variables: Object.keys(env).filter((variable) => env[variable] === token),
  };
  return candidatesFor(cloud, parsed, settings.clusters);
}

/** `aws eks update-kubeconfig` names a cluster by its ARN. */
export function nameInKubeconfig(clusterName: string): string | undefined {
  return /^arn:[^:]+:eks:[^:]+:\d+:cluster\/([\w-]+)$/.exec(clusterName)?.[1];
}
