import { writeSync } from 'node:fs';
import { basename } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import { execCredential } from '../../kubernetes/exec-credential.ts';
import { requestToken } from '../plugin.ts';
import { tokenProgramOf } from './programs.ts';

const NOT_FOUND = 127;

/** `tfauth stand-in aws eks get-token …`: answers client-go in place of a missing program, and nobody else. */
export async function runStandIn([path = '', ...args]: readonly string[]): Promise<number> {
  const { env } = process;
  const standIn = [basename(path), ...args];
  if (!env.KUBERNETES_EXEC_INFO || !tokenProgramOf(standIn)) {
    writeSync(2, `${standIn[0]}: executable file not found in $PATH\n`);
    return NOT_FOUND;
  }
  // Ctrl-C reaches the whole group, and the provider still needs an answer while Terraform winds down.
  process.on('SIGINT', () => {}).on('SIGHUP', () => {});
  const reply = await requestToken({ standIn, env, cwd: process.cwd(), dropsStateOnError: false }).catch(
    (error) => ({ error: messageOf(error) }),
  );
  if ('error' in reply) writeSync(2, `tfauth: ${reply.error}\n`);
  else writeSync(1, `${execCredential(reply.token, reply.renewAt, env)}\n`);
  return 'error' in reply ? 1 : 0;
}
