import { readFileSync, writeSync } from 'node:fs';
import { codeOf, messageOf } from '../base/errors.ts';
import { ask } from '../base/ipc/client.ts';
import { execCredential } from '../kubernetes/exec-credential.ts';
import {
  BROKER_KEY_VARIABLE,
  BROKER_VARIABLE,
  DROPS_STATE_VARIABLE,
  type PluginReply,
  type PluginRequest,
} from './protocol.ts';

/** These errors mean that the run has ended, or that a provisioner calls from another container or as another user. */
const NOBODY_LISTENS = ['ENOENT', 'ECONNREFUSED', 'EACCES'];

/** `tfauth credential`: asks the tfauth that started Terraform for a token, and prints it for client-go. */
export async function runPlugin(spec: string | undefined): Promise<number> {
  // Ctrl-C reaches the whole group, and the provider still needs an answer while Terraform winds down.
  process.on('SIGINT', () => {}).on('SIGHUP', () => {});
  const { env } = process;
  const { exitCode, text } = await callPlugin(
    { spec, env, cwd: process.cwd() },
    () => process.ppid,
    requestToken,
  );
  writeSync(exitCode === 0 ? 1 : 2, text);
  return exitCode;
}

/** What the plugin prints, to stderr if it fails. `caller` gives the ID of the plugin's parent as it is now. */
export async function callPlugin(
  request: Pick<PluginRequest, 'spec' | 'env' | 'cwd'>,
  caller: () => number | undefined,
  answer: (request: PluginRequest) => Promise<PluginReply>,
): Promise<{ exitCode: 0 | 1; text: string }> {
  const { env } = request;
  const parent = caller();
  const isChildOfHelm3 = parent !== undefined && (await isHelm3(parent));
  const dropsStateOnError = isChildOfHelm3 || Boolean(env[DROPS_STATE_VARIABLE]);
  const reply = await answer({ ...request, dropsStateOnError }).catch((error) => {
    return { error: messageOf(error), killProvider: true };
  });
  if ('token' in reply)
    return { exitCode: 0, text: `${execCredential(reply.token, reply.renewAt, env, reply.certificate)}\n` };
  // Any answer, a failure included, would let helm drop its releases from state.
  if (reply.killProvider && isChildOfHelm3 && caller() === parent) process.kill(parent, 'SIGKILL');
  return { exitCode: 1, text: `tfauth: ${reply.error}\n` };
}

/** Mints standalone only if no broker listens, because a broker has settings, such as `--strict`, that must hold. */
export async function requestToken(request: PluginRequest): Promise<PluginReply> {
  const { env } = process;
  const server = { path: env[BROKER_VARIABLE] ?? '', key: env[BROKER_KEY_VARIABLE] ?? '' };
  try {
    // A second try tells a broker that was killed in mid-answer from one that will not answer.
    if (server.path) return (await ask(server, request).catch(() => ask(server, request))) as PluginReply;
  } catch (error) {
    if (!NOBODY_LISTENS.includes(codeOf(error) ?? ''))
      throw new Error(`the run that started Terraform did not answer (${messageOf(error)})`);
  }
  return (await import('./broker/standalone.ts')).answerStandalone(request);
}

async function isHelm3(pid: number): Promise<boolean> {
  if (process.platform === 'win32') return false;
  try {
    const program =
      process.platform === 'linux'
        ? readFileSync(`/proc/${pid}/cmdline`, 'utf8').replace(/\0.*/s, '')
        : (await import('node:child_process')).execFileSync('ps', ['-o', 'comm=', '-p', `${pid}`], {
            encoding: 'utf8',
          });
    const major = /\/(\d+)\.\d+\.\d+[^/]*\/[^/]+\/terraform-provider-helm[^/]*$/.exec(program)?.[1];
    return Number(major) >= 3;
  } catch {
    return false;
  }
}
