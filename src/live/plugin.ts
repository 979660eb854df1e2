import { readFileSync, writeSync } from 'node:fs';
import { ask } from '../base/channel.ts';
import { execCredential } from '../clouds/exec-credential.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE, type PluginReply, type PluginRequest } from './protocol.ts';

/** `tfauth credential`: asks the tfauth that started Terraform for a token, and prints it for client-go. */
export async function runPlugin(spec: string | undefined): Promise<number> {
  // Ctrl-C reaches the whole group, and the provider still needs an answer while Terraform winds down.
  process.on('SIGINT', () => {}).on('SIGHUP', () => {});
  const { env, ppid } = process;
  const request: PluginRequest = { spec, env, cwd: process.cwd(), fragile: await isHelm3(ppid) };
  const broker = { path: env[BROKER_VARIABLE] ?? '', key: env[BROKER_KEY_VARIABLE] ?? '' };
  const answered = broker.path ? await ask(broker, request).catch(() => undefined) : undefined;
  const reply =
    (answered as PluginReply | undefined) ?? (await (await import('./alone.ts')).answerAlone(request));
  if ('token' in reply) {
    writeSync(1, `${execCredential(reply.token, reply.renewAt, env)}\n`);
    return 0;
  }
  // Any answer, a failure included, would let helm drop its releases from state.
  if (reply.halt && request.fragile && process.ppid === ppid) process.kill(ppid, 'SIGKILL');
  writeSync(2, `tfauth: ${reply.error}\n`);
  return 1;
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
