import { statSync } from 'node:fs';
import { cached, lazily } from '../../base/cached.ts';
import { SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import { messageOf, orUndefined } from '../../base/errors.ts';
import { lineage, processTable } from '../../base/process/table.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Settings } from '../../base/settings/index.ts';
import { waitAtMost } from '../../base/timeout.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { namespacesIn } from '../broker/block-info.ts';
import type { Broker, ProviderSession, ToolCall } from '../broker/broker.ts';
import type { Candidate } from '../broker/identity.ts';
import { probe } from '../broker/probe.ts';
import type { ServedReply } from '../protocol.ts';
import type { CallEvidence } from './callers.ts';
import { candidatesIn, nameInKubeconfig } from './candidates.ts';
import type { ToolConnection } from './connection.ts';
import { type Logins, loginsFor } from './logins.ts';
import type { CallRequest } from './messages.ts';
import { TokenTracer } from './provenance.ts';

export interface ToolOptions {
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
export interface LiveCall {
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

const PROMPT = SECOND / 5;
const ASK_AGAIN = 2 * SECOND;
const LIFE_NEEDED = 30 * SECOND;

/** Gets tokens from the broker for the calls of one attempt, as whoever their tokens are traced to. */
export class ToolRenewer {
  readonly #renewing = new Map<string, Renewing>();
  readonly #queries = new Set<Promise<unknown>>();
  readonly #tracer = lazily(async () => {
    const query = await this.options.query();
    return { query, tracer: new TokenTracer(query, this.options.inputs) };
  });

  constructor(private readonly options: ToolOptions) {}

  /** Waits for tfauth's own Terraform commands, which must not be cut short. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#queries);
  }

  /**
   * The plugin runs within the program's own time-outs, and tracing or a cloud may be slow. So while the cluster
   * accepts the last token, the call gets that and asks again soon.
   */
  async answer(call: LiveCall): Promise<ServedReply | undefined> {
    const { connection, cloud } = call;
    const token = this.#stateOf(call).reply?.token ?? call.token;
    const renewing = this.renew(call);
    const prompt = await waitAtMost(PROMPT, renewing);
    const expiry = this.options.broker.minter.timing(cloud).expiryOf(cloud.read(token)) ?? Infinity;
    if (prompt || expiry - Date.now() < LIFE_NEEDED) return prompt ?? renewing;
    const meanwhile = probe(connection.access, token).then(({ outcome }) =>
      outcome === 'accepted' ? { token, renewAt: Date.now() + ASK_AGAIN } : renewing,
    );
    return Promise.race([renewing, meanwhile]);
  }

  /** Returns undefined, having warned, if tfauth itself fails. */
  async renew(call: LiveCall): Promise<ServedReply | undefined> {
    const { request, record } = call;
    const state = this.#stateOf(call);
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

  /** Whether no call has had an answer for this token and host yet. */
  isFirst(call: LiveCall): boolean {
    return !this.#stateOf(call).reply;
  }

  #stateOf({ request, connection, token }: LiveCall): Renewing {
    return cached(
      this.#renewing,
      JSON.stringify([request.program, token, connection.access.host]),
      () => ({}),
    );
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
    const provenance = await tracer.trace(cloud, evidence, this.options.broker.attempt?.startedAt ?? 0);
    const logins = await loginsFor(cloud, provenance, tracer.sources(), query);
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

  #candidates({ request, connection, cloud, token }: LiveCall, logins: Logins, name?: string): Candidate[] {
    const { env, folder, settings } = this.options;
    const { access, clusterName } = connection;
    const given = { cloud, token, host: access.host, name: name ?? nameInKubeconfig(clusterName) };
    const usual = candidatesIn({ env, folder, settings }, given, logins);
    if (!logins.isFromOutside) return usual;
    // A script that fetched the token may have chosen a login of its own.
    const own = candidatesIn({ env: request.env, folder: request.cwd, settings }, given).slice(-1);
    return [...usual, ...own.map((each) => ({ ...each, label: `the environment of ${request.program}` }))];
  }
}
