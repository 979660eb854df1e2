import { all, isEmpty } from '../../terraform/hcl/build.ts';
import type { Connection } from '../providers/connection.ts';
import type { Dialect } from '../providers/dialects.ts';
import type { HostEnvironment } from './host-environment.ts';
import { checkKubeconfigs, type KubeconfigCheck, type Obstacle } from './kubeconfig-precedence.ts';

const CREDENTIAL_VARIABLES = ['KUBE_CLIENT_CERT_DATA', 'KUBE_USER', 'KUBE_USERNAME', 'KUBE_PASSWORD'];
const CREDENTIAL_ARGUMENTS = ['client_certificate', 'username', 'password'];

/**
 * A token outranks most credentials, whereas an exec plugin yields to all of them. So one may only replace the
 * other where no rival is in play.
 */
export async function checkPrecedence(
  connection: Connection,
  dialect: Dialect,
  hostEnvironment: HostEnvironment,
): Promise<KubeconfigCheck | Obstacle> {
  const variable = CREDENTIAL_VARIABLES.find((name) => dialect.readsVariables && hostEnvironment.env[name]);
  if (variable) return { obstacle: `${variable} is set, and would switch an exec plugin off` };
  if (connection.isAlwaysSet('client_certificate')) {
    return { obstacle: 'it also sets a client certificate, which would switch an exec plugin off' };
  }
  return checkKubeconfigs(connection, dialect, hostEnvironment);
}

/** HCL: the block sets no credential beside its token. */
export function hasNoOtherCredential(connection: Connection): string {
  const others = CREDENTIAL_ARGUMENTS.flatMap((name) => connection.get(name) ?? []);
  return all(others.map(({ text }) => isEmpty(text)));
}
