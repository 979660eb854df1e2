import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { delimiter } from 'node:path';
import * as z from 'zod/mini';
import { cached, lazily } from '../../base/cached.ts';
import { SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import { messageOf, orUndefined } from '../../base/errors.ts';
import { SHORT_PARENT, TempFolder } from '../../base/files/temp-folder.ts';
import { lineage, processTable } from '../../base/process/table.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Settings } from '../../base/settings/index.ts';
import { waitAtMost } from '../../base/timeout.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { namespacesIn } from '../broker/block-info.ts';
import type { Broker, ProviderSession, ToolCall } from '../broker/broker.ts';
import { type Candidate, candidatesFor } from '../broker/identity.ts';
import { clusterInfoOf } from '../broker/request.ts';
import { withPlugin } from '../kubeconfig/copy.ts';
import { PLUGIN_SUBCOMMAND, type ServedReply, TOKEN_VARIABLE } from '../protocol.ts';
import type { CallEvidence } from './callers.ts';
import { OPTIONS, PROGRAMS } from './command-line.ts';
import { type ToolConnection, toolConnection } from './connection.ts';
import { type Logins, loginsFor } from './logins.ts';
import type { CallReply, CallRequest } from './messages.ts';
import { TokenTracer } from './provenance.ts';

export interface ToolServerOptions {
  readonly broker: Broker;
  readonly settings: Settings;
  readonly reporter: Reporter;
  /** Terraform's environment and folder, in which its cloud providers log in. */
  readonly env: Environment;
  readonly folder: string;
  /** Rejects if the configuration cannot be read. */
  query(): Promise<TerraformQuery>;
  inputs(): readonly string[];
}

/** A call whose token the plugin now stands for. */
interface LiveCall {
  readonly request: CallRequest;
  readonly connection: ToolConnection;
  readonly record: ToolCall;
  readonly cloud: Cloud;
  readonly token: string;
}

/** One token for one host. Until it has been renewed, its last reply stands for as long as that said. */
interface Renewing {
  session?: ProviderSession;
  reply?: ServedReply;
  pending?: Promise<ServedReply> | undefined;
}

/** client-go gives some requests 32 seconds, the plugin's time included. */
const LONGEST_WAIT = 28 * SECOND;
const EKS_ARN = /^arn:[^:]+:eks:[^:]+:\d+:cluster\/([\w-]+)$/;

const schemas = lazily(() => {
  const env = z.record(z.string(), z.string());
  const call = z.object({
    program: z.enum(PROGRAMS),
    command: z.string(),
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
  readonly #renewing = new Map<string, Renewing>();
  readonly #pids = new Set<number>();
  readonly #queries = new Set<Promise<unknown>>();
  readonly #tracer = lazily(async () => {
    const query = await this.options.query();
    return { query, tracer: new TokenTracer(query, this.options.inputs) };
  });

  constructor(private readonly options: ToolServerOptions) {}

  /** Decides how a call that is about to start logs in. Whatever goes wrong, the call runs as it was. */
  prepare(message: unknown): CallReply {
    try {
      return this.#prepare(schemas().call.parse(message));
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
    const reply = isSameHost(server, connection.access.host) ? this.#renew(call) : Promise.resolve(undefined);
    return waitAtMost(LONGEST_WAIT, reply).then((served) => {
      return { ...(served ?? unchanged()), certificate: connection.certificate };
    });
  }

  /** Asks the cloud whose a call's token is, for as long as it will say, ahead of a call that may come too late. */
  async identify(request: CallRequest): Promise<void> {
    const connection = toolConnection(request);
    const [token, cloud] = [connection?.token, cloudOf(connection?.token)];
    if (!connection || !token || !cloud) return;
    const logins = { logins: [], isFromOutside: true };
    const [{ target } = {}] = this.#candidates({ request, connection, cloud, token }, logins);
    if (target) await this.options.broker.minter.identify(token, target);
  }

  /** Waits for tfauth's own Terraform commands, which must not be cut short. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#queries);
    const isRunning = (pid: number) => orUndefined(() => process.kill(pid, 0));
    // A program that was left in the background may read its kubeconfig again. A later run clears the folder.
    if ([...this.#pids].some(isRunning)) process.off('exit', this.#folder.remove);
    else this.#folder.remove();
  }

  #prepare(request: CallRequest): CallReply {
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
    this.#bySpec.set(spec, { request, connection, record, cloud, token });
    this.#pids.add(request.pid);
    // The first file to define a name wins, and the rest keep their other contexts for the program's children.
    const theirs = kubeconfigs.filter(({ path, isPiped }) => !isPiped && !path.includes(delimiter));
    return { KUBECONFIG: [file, ...theirs.map(({ path }) => path)].join(delimiter), [TOKEN_VARIABLE]: token };
  }

  #write(name: string, text: string): string {
    if (orUndefined(() => this.#folder.path(name).includes(delimiter)) !== false) {
      this.#folder.remove();
      this.#folder = new TempFolder(SHORT_PARENT);
    }
    return this.#folder.write(name, text);
  }

  #record({ program, command, env, cwd }: CallRequest, { access, token, exec }: ToolConnection): ToolCall {
    const { broker } = this.options;
    const record = { program, command, calledAt: Date.now(), access, env, cwd, token, exec };
    const keyOf = (call: ToolCall) => JSON.stringify([call.program, call.access.host, call.token, call.exec]);
    broker.toolCalls = [...broker.toolCalls.filter((each) => keyOf(each) !== keyOf(record)), record];
    return record;
  }

  async #renew(call: LiveCall): Promise<ServedReply | undefined> {
    const { request, connection, record, token } = call;
    const key = JSON.stringify([request.program, token, connection.access.host]);
    const state = cached(this.#renewing, key, (): Renewing => ({}));
    const isProtected = () => state.session?.renewal.isProtected === true;
    const ask = async () => {
      // A later call may show where the token is from, which an earlier one did not.
      if (!state.session || !isProtected()) state.session = await this.#session(call);
      state.reply = await this.options.broker.answerTool(state.session);
      return state.reply;
    };
    try {
      if (!isProtected() && state.reply && state.reply.renewAt > Date.now()) return state.reply;
      state.pending ??= ask().finally(() => {
        state.pending = undefined;
      });
      return await state.pending;
    } catch (error) {
      this.options.reporter.warn(`cannot renew the token of ${request.program}: ${messageOf(error)}`);
      return undefined;
    } finally {
      record.session = state.session;
    }
  }

  async #session(call: LiveCall): Promise<ProviderSession> {
    const { request, connection, cloud, token } = call;
    const { broker, settings, reporter } = this.options;
    const tracing = this.#trace(call).catch((error) => {
      reporter.debug(`cannot trace the token of ${request.program}: ${messageOf(error)}`);
      return { logins: [], isFromOutside: true, name: undefined, namespaces: () => [] };
    });
    this.#queries.add(tracing);
    const { name, namespaces, ...logins } = await tracing;
    const whence = logins.isFromOutside ? ', which is not traced to the configuration' : '';
    reporter.debug(`${request.program} has a token for ${connection.access.host}${whence}`);
    return broker.toolSession({
      label: `${request.program} for ${connection.access.host}`,
      cloud,
      token,
      access: connection.access,
      candidates: this.#candidates(call, logins, name),
      namespaces: () => [connection.namespace ?? [], namespaces()].flat(),
      isFromOutside: logins.isFromOutside,
      strict: settings.strict,
      knowsConfiguration: true,
    });
  }

  async #trace(call: LiveCall) {
    const { cloud, connection } = call;
    const [evidence, { query, tracer }] = await Promise.all([this.#evidence(call), this.#tracer()]);
    const logins = await loginsFor(cloud, await tracer.trace(cloud, evidence), tracer.sources(), query);
    const name = await tracer.clusterName(cloud, connection.access.host);
    return { ...logins, name, namespaces: () => namespacesIn(query.context.configuration) };
  }

  async #evidence({
    request,
    connection: { tokenFile: file },
    cloud,
    token,
  }: LiveCall): Promise<CallEvidence> {
    const { env, broker } = this.options;
    const table = await processTable();
    const ours = lineage(process.pid, table);
    const pids = [...lineage(request.pid, table)].filter((pid) => !ours.has(pid));
    // Both times may be rounded down to the second.
    const times = [cloud.read(token).issuedAt, file && orUndefined(() => statSync(file).mtimeMs)];
    const isEarlier = (time: unknown) =>
      typeof time === 'number' && time < (broker.attempt?.startedAt ?? 0) - SECOND;
    return {
      token,
      file,
      commandLines: pids.map((pid) => table.get(pid)?.commandLine() ?? ''),
      addedVariables: Object.fromEntries(
        Object.entries(request.env).filter(([name, value]) => env[name] !== value),
      ),
      isOld: times.some(isEarlier) || Object.values(env).includes(token),
    };
  }

  #candidates(
    { request, connection, cloud, token }: Omit<LiveCall, 'record'>,
    { logins, isFromOutside }: Logins,
    name = EKS_ARN.exec(connection.clusterName)?.[1],
  ): Candidate[] {
    const { env, folder, settings } = this.options;
    const spec = {
      host: connection.access.host,
      name,
      logins,
      outside: isFromOutside,
    };
    const variables = Object.keys(env).filter((variable) => env[variable] === token);
    const within = (env: Environment, cwd: string, given: typeof spec) => {
      const asked = { env: { ...env, [TOKEN_VARIABLE]: token }, cwd, dropsStateOnError: false };
      const parsed = { request: asked, spec: given, secrets: undefined, known: undefined, variables };
      return candidatesFor(cloud, parsed, settings.clusters);
    };
    const usual = within(env, folder, spec);
    if (!isFromOutside) return usual;
    // A script that fetched the token may have chosen a login of its own.
    const own = within(request.env, request.cwd, { ...spec, logins: [] }).slice(-1);
    return [...usual, ...own.map((each) => ({ ...each, label: `the environment of ${request.program}` }))];
  }
}
