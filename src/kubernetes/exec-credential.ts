import type { Environment } from '../base/environment.ts';

export const EXEC_API_VERSION = 'client.authentication.k8s.io/v1beta1';
const STABLE_API_VERSION = 'client.authentication.k8s.io/v1';

/** The reply of a client-go exec plugin, in the version that the caller asked for. */
export function execCredential(token: string, renewAt: number, env: Environment): string {
  const stable = env.KUBERNETES_EXEC_INFO?.includes(`"${STABLE_API_VERSION}"`);
  return JSON.stringify({
    kind: 'ExecCredential',
    apiVersion: stable ? STABLE_API_VERSION : EXEC_API_VERSION,
    spec: {},
    status: { expirationTimestamp: new Date(renewAt).toISOString().replace(/\.\d+Z$/, 'Z'), token },
  });
}
