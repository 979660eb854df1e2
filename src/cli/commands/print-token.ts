import { MINUTE } from '../../base/duration.ts';
import type { Cloud, ClusterRef, Identity } from '../../clouds/cloud.ts';
import { execCredential } from '../../kubernetes/exec-credential.ts';

/** Mints one token in this process's environment and prints it for `tfauth token`. */
export async function printToken(
  cloud: Cloud,
  request: { arguments: Identity['arguments']; cluster: ClusterRef; raw: boolean },
): Promise<void> {
  const client = await cloud.load();
  const { token, expiresAt } = await client.mint({
    identity: { arguments: request.arguments, env: process.env, cwd: process.cwd() },
    cluster: request.cluster,
    signal: AbortSignal.timeout(MINUTE),
  });
  process.stdout.write(`${request.raw ? token : execCredential(token, expiresAt - MINUTE, process.env)}\n`);
}
