import type { Command } from 'commander';
import { MINUTE } from '../../base/duration.ts';
import type { Cloud, ClusterRef, Identity } from '../../clouds/cloud.ts';
import { execCredential } from '../../kubernetes/exec-credential.ts';

/** Mints one token in this process's environment, and prints it bare or as an ExecCredential. */
export async function printToken(
  cloud: Cloud,
  request: { arguments: Identity['arguments']; cluster: ClusterRef; raw: boolean },
  format = (credential: string) => credential,
): Promise<void> {
  const client = await cloud.load();
  const { token, expiresAt } = await client.mint({
    identity: { arguments: request.arguments, env: process.env, cwd: process.cwd() },
    cluster: request.cluster,
    signal: AbortSignal.timeout(MINUTE),
  });
  const text = request.raw ? token : format(execCredential(token, expiresAt - MINUTE, process.env));
  process.stdout.write(`${text}\n`);
}

/** An option that is given an unset shell variable must not fall through to another identity. */
export function rejectEmptyOptions(command: Command): void {
  const empty = command.options.find(
    (option) => String(command.getOptionValue(option.attributeName())) === '',
  );
  if (empty) command.error(`error: ${empty.long} is empty; give it a value or leave it out`);
}
