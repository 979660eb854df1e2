import type { Environment } from '../../base/environment.ts';
import type { Cloud, ClusterRef, Identity } from '../../clouds/cloud.ts';

/** Who a program would log in as, in the terms of the cloud's Terraform provider. */
export interface ProgramLogin extends Pick<Identity, 'arguments' | 'env'> {
  readonly cloud: Cloud;
  readonly cluster: ClusterRef;
}

/** Throws a `TfauthError` for whatever it cannot be sure of. */
export type ReadLogin = (args: readonly string[], env: Environment) => ProgramLogin;
