import type { Environment } from '../base/environment.ts';

export const EXEC_API_VERSION = 'client.authentication.k8s.io/v1beta1';
const API_VERSION = /"(client\.authentication\.k8s\.io\/v1(?:alpha1|beta1)?)"/;

/** The reply of a client-go exec plugin, in the version that the caller asked for. */
export function execCredential(
  token: string,
  renewAt: number,
  env: Environment,
  certificate?: { readonly cert: string; readonly key: string },
): string {
  return JSON.stringify({
    kind: 'ExecCredential',
    apiVersion: API_VERSION.exec(env.KUBERNETES_EXEC_INFO ?? '')?.[1] ?? EXEC_API_VERSION,
    spec: {},
    status: {
      expirationTimestamp: new Date(renewAt).toISOString().replace(/\.\d+Z$/, 'Z'),
      token,
      clientCertificateData: certificate?.cert,
      clientKeyData: certificate?.key,
    },
  });
}
