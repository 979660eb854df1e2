import { createHash } from 'node:crypto';
import { basename, delimiter, dirname } from 'node:path';
import * as z from 'zod/mini';
import { cached, lazily } from '../../base/cached.ts';
import { SECOND } from '../../base/duration.ts';
import { messageOf, orUndefined } from '../../base/errors.ts';
import { SHORT_PARENT, TempFolder } from '../../base/files/temp-folder.ts';
import { waitAtMost } from '../../base/timeout.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { ToolCall } from '../broker/broker.ts';
import { clusterInfoOf } from '../broker/request.ts';
import { withPlugin } from '../kubeconfig/copy.ts';
import { PLUGIN_SUBCOMMAND, type ServedReply, TOKEN_VARIABLE } from '../protocol.ts';
import { OPTIONS, PROGRAMS } from './command-line.ts';
import { type ToolConnection, toolConnection } from './connection.ts';
import type { CallReply, CallRequest } from './messages.ts';
import { type LiveCall, type ToolOptions, ToolRenewer } from './renewer.ts';

/** client-go gives some requests 32 seconds, the plugin's time included. */
const LONGEST_WAIT = 28 * SECOND;

const KEPT_CALLS = 50;

const schemas = lazily(() => {
  const env = z.record(z.string(), z.string());
  const call = z.object({
    program: z.enum(PROGRAMS),
    command: z.string(),
    operands: z.array(z.string()),
    options: z.partialRecord(z.enum(OPTIONS), z.string()),
    pid: z.int(),
    env,
    cwd: z.string(),
    kubeconfigs: z.array(z.object({ path: z.string(), text: z.string(), isPiped: z.boolean() })),
    ca: z.optional(z.string()),
  });
  return { call, env };
});

/** Answers the shims of kubectl and helm for one attempt, and then the plugins that it gave them. */
export class ToolServer {
  /** The private kubeconfigs, which hold no token. */
  #folder = new TempFolder();
  readonly #files = new Map<string, string | undefined>();
  readonly #bySpec = new Map<string, LiveCall>();
  readonly #renewer: ToolRenewer;
  readonly #pids = new Set<number>();

  constructor(private readonly options: ToolOptions) {
    this.#renewer = new ToolRenewer(options);
  }

  /** Decides how a call that is about to start logs in. Whatever goes wrong, the call runs as it was. */
  async prepare(message: unknown): Promise<CallReply> {
    try {
      return await this.#prepare(schemas().call.parse(message));
    } catch (error) {
      this.options.reporter.warn(
        `cannot keep a provisioner's kubectl or helm logged in: ${messageOf(error)}`,
      );
      return null;
    }
  }

  /** Returns undefined for a request that is not from one of these calls. */
  answer(spec: unknown, env: unknown): Promise<ServedReply> | undefined {
    const call = this.#bySpec.get(String(spec));
    if (!call) return undefined;
    const { token, connection } = call;
    const unchanged = () => ({ token, renewAt: Date.now() + SECOND });
    // The program's own children inherit the private kubeconfig, and may point it at another host.
    const { server = connection.access.host } = clusterInfoOf(schemas().env.safeParse(env).data ?? {}) ?? {};
    const reply = isSameHost(server, connection.access.host)
      ? this.#renewer.answer(call)
      : Promise.resolve(undefined);
    return waitAtMost(LONGEST_WAIT, reply).then((served) => {
      return { ...(served ?? unchanged()), certificate: connection.certificate };
    });
  }

  async close(): Promise<void> {
    await this.#renewer.settle();
    const isRunning = (pid: number) => orUndefined(() => process.kill(pid, 0));
    // A program that was left in the background may read its kubeconfig again. A later run clears the folder.
    if ([...this.#pids].some(isRunning)) this.#folder.keep();
    else this.#folder.remove();
  }

  async #prepare(request: CallRequest): Promise<CallReply> {
    const connection = toolConnection(request);
    if (!connection) return null;
    const record = this.#record(request, connection);
    const { token, selected } = connection;
    const cloud = cloudOf(token);
    if (!token || !cloud || !selected) return null;

    const { program, kubeconfigs, options } = request;
    const id = createHash('sha256')
      .update(JSON.stringify([program, selected, options]))
      .digest('hex');
    // A plugin that outlives the run has only this spec, and the token in its environment.
    const spec = btoa(JSON.stringify({ block: `${program}@${id}`, logins: [], outside: true }));
    const file = cached(this.#files, id, () => {
      const text = withPlugin(selected, request.cwd, () => ({ args: [PLUGIN_SUBCOMMAND, spec], env: {} }));
      return text && this.#write(id, text);
    });
    if (!file) return null;
    const call = { request, connection, record, cloud, token };
    this.#bySpec.set(spec, call);
    this.#pids.add(request.pid);
    // A stored token may be a planning role's, which must not be served meanwhile. No time-out of the program runs yet.
    if (this.options.broker.attempt?.usesStoredTokens && this.#renewer.isFirst(call))
      await waitAtMost(LONGEST_WAIT, this.#renewer.renew(call));
    // The first file to define a name wins, and the rest keep their other contexts for the program's children.
    const theirs = kubeconfigs.filter(({ path, isPiped }) => !isPiped && !path.includes(delimiter));
    // Where helm 3 mixes two contexts of one name, the last file wins. It would skip a path that is spelt alike.
    const again = program === 'helm' && theirs.length > 0 ? [`${dirname(file)}/./${basename(file)}`] : [];
    const list = [file, ...theirs.map(({ path }) => path), ...again];
    return { KUBECONFIG: list.join(delimiter), [TOKEN_VARIABLE]: token };
  }

  #write(name: string, text: string): string {
    if (orUndefined(() => this.#folder.path(name).includes(delimiter)) !== false) {
      this.#folder.remove();
      this.#folder = new TempFolder(SHORT_PARENT);
    }
    return this.#folder.write(name, text);
  }

  #record(
    { program, command, operands, env, cwd }: CallRequest,
    { access, token, exec }: ToolConnection,
  ): ToolCall {
    const { broker } = this.options;
    const call = {
      program,
      command,
      operands: [operands],
      calledAt: Date.now(),
      access,
      env,
      cwd,
      token,
      exec,
    };
    const keyOf = (it: ToolCall) => JSON.stringify([it.program, it.access.host, it.token, it.exec]);
    const earlier = broker.toolCalls.find((each) => keyOf(each) === keyOf(call));
    const record = { ...call, operands: [...(earlier?.operands ?? []), operands].slice(-KEPT_CALLS) };
    broker.toolCalls = [...broker.toolCalls.filter((each) => each !== earlier), record];
    return record;
  }
}
