import * as z from 'zod/mini';
import { entryPoint } from '../../base/assets.ts';
import { lazily } from '../../base/cached.ts';
import type { Environment } from '../../base/environment.ts';
import { messageOf, orUndefined, TfauthError } from '../../base/errors.ts';
import type { ChannelAddress } from '../../base/ipc/client.ts';
import { openChannel } from '../../base/ipc/server.ts';
import { pipesAt, type ShellCall, serveShells } from '../../base/ipc/shell-callers.ts';
import { procStat } from '../../base/process/id.ts';
import { redact } from '../../base/redact.ts';
import { createReporter } from '../../base/reporter.ts';
import { withPathPrefix } from '../../terraform/process/binary.ts';
import { runSystemProgram } from '../../terraform/process/hang-up.ts';
import { callPlugin } from '../plugin.ts';
import {
  BROKER_KEY_VARIABLE,
  BROKER_VARIABLE,
  type PluginReply,
  type PluginRequest,
  START_UP_VARIABLES,
} from '../protocol.ts';
import type { Broker } from './broker.ts';
import { type Launcher, provideLauncher } from './launcher.ts';

export interface BrokerServer {
  /** Adds what a plugin needs to find this very tfauth, whether or not it is on the PATH. */
  environment(env: Environment): Environment;
  /** Is offered each message first, and returns undefined for one that is not its own. */
  intercept(handler: Interceptor): void;
  close(): void;
}

export type Interceptor = (message: unknown) => Promise<unknown> | undefined;

const requestSchema = lazily(() =>
  z.object({
    spec: z.optional(z.string()),
    env: z.record(z.string(), z.string()),
    cwd: z.string(),
    dropsStateOnError: z.boolean(),
    standIn: z.optional(z.array(z.string())),
  }),
);

export async function startBrokerServer(broker: Broker): Promise<BrokerServer> {
  let startUp: Environment = {};
  const answer = async (message: unknown): Promise<PluginReply> => {
    const request = requestSchema().parse(message);
    // Restore the variables that the plugin started without, since minting may run a `credential_process`.
    return broker.answer({ ...request, env: { ...request.env, ...startUp } });
  };
  let interceptor: Interceptor | undefined;
  const handle = (message: unknown) => interceptor?.(message) ?? answer(message).catch(refuse);
  const channel = await openChannel(handle);
  let launcher: Launcher;
  try {
    launcher = provideLauncher();
  } catch (error) {
    channel.close();
    throw error;
  }
  const stopServingScript = serveScript(channel, (request) => handle(request) as Promise<PluginReply>);
  return {
    intercept(handler) {
      interceptor = handler;
    },
    close() {
      stopServingScript();
      channel.close();
      launcher.remove();
    },
    environment(env) {
      startUp = Object.fromEntries(START_UP_VARIABLES.map((name) => [name, env[name]]));
      return {
        ...withPathPrefix(env, launcher.folder),
        [BROKER_VARIABLE]: channel.path,
        [BROKER_KEY_VARIABLE]: channel.key,
        TFAUTH_NODE: process.execPath,
        TFAUTH_ENTRY: entryPoint,
      };
    },
  };
}

/** By then Terraform has usually been started, and no provider has. */
const SCRIPT_DELAY = 50;

/** Answers bin/plugin/tfauth directly, which saves each of a provider's calls the start of Node. */
function serveScript(
  { path, key }: ChannelAddress,
  answer: (request: PluginRequest) => Promise<PluginReply>,
): () => void {
  if (process.platform !== 'linux') return () => {};
  const respond = async ({ words, env, cwd, pid }: ShellCall) => {
    if (env[BROKER_KEY_VARIABLE] !== key) throw new Error('the key is wrong');
    const caller = () => procStat(pid)?.parent;
    const { exitCode, text } = await callPlugin({ spec: words.at(-1), env, cwd }, caller, answer);
    // The full stop shows that the answer is whole.
    return `${exitCode} ${text}.`;
  };
  let stop: (() => void) | undefined;
  const timer = setTimeout(() => {
    runSystemProgram(['mkfifo', ...pipesAt(path)]);
    stop = orUndefined(() => serveShells(path, respond));
  }, SCRIPT_DELAY).unref();
  return () => {
    clearTimeout(timer);
    stop?.();
  };
}

/** Reports the error here too, because Terraform hides what a plugin prints. */
function refuse(error: unknown): PluginReply {
  const isBug = error instanceof Error && !(error instanceof TfauthError);
  const why = isBug ? `internal error: ${error.stack}` : messageOf(error);
  createReporter('normal', process.stderr, process.env).error(`cannot answer a provider: ${why}`);
  return { error: redact(messageOf(error)), killProvider: true };
}
