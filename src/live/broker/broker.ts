import { formatDuration, HOUR, SECOND } from '../../base/duration.ts';
import type { Environment } from '../../base/environment.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { Settings } from '../../base/settings/index.ts';
import { CLUSTER_TIMEOUT } from '../../base/timeout.ts';
import {
  type PluginReply,
  type PluginRequest,
  SECRETS_VARIABLE,
  type ServedReply,
  TOKEN_VARIABLE,
  WITHHELD_TOKEN,
} from '../protocol.ts';
import { Minter, type TokenPool } from './minter.ts';
import { lifeLeft, type ServedToken } from './original-token.ts';
import { tryAsking } from './principal-check.ts';
import { isRefused, probe, staysRefused } from './probe.ts';
import type { Renewal } from './renewal.ts';
import { clusterInfoOf } from './request.ts';
import { RescueLog } from './rescues.ts';
import {
  type AttemptInfo,
  type Caller,
  createSession,
  type ProviderSession,
  sessionOf,
  type ToolCall,
} from './session.ts';

export type { AttemptInfo, KnownBlock, ProviderSession, ToolCall } from './session.ts';

/** Answers the plugins of one run. */
export class Broker {
  readonly minter: Minter;
  readonly rescues = new RescueLog();
  attempt: AttemptInfo | undefined;
  /** Any program may start the plugin of a settings entry, so tfauth mints in this environment and not in the plugin's. */
  entryProcess: { readonly env: Environment; readonly cwd: string } | undefined;
  /** The calls of kubectl and helm in the current attempt: the last for each host and credential, oldest first. */
  toolCalls: ToolCall[] = [];
  readonly #sessions = new Map<string, ProviderSession>();
  /** A renewal outlasts its attempt, so that a retry does not forget whose a token was. */
  readonly #renewalsByRequest = new Map<string, Renewal>();
  readonly #lastServed = new Map<Renewal, { session: ProviderSession; served: ServedToken }>();
  readonly #renewed = new Set<string>();
  readonly #warned = new Set<string>();

  constructor(
    private readonly options: { settings: Settings; reporter: Reporter; pool?: TokenPool | undefined },
  ) {
    this.minter = new Minter(options.settings.tokenLifetime, options.reporter, options.pool);
  }

  /** The sessions of the current attempt. */
  get sessions(): ProviderSession[] {
    return [...this.#sessions.values()];
  }

  /** How many new tokens replaced one that had expired or was about to. */
  get renewals(): number {
    return this.#renewed.size;
  }

  /** The principals of the providers' tokens, where the cloud names them. */
  async principals(): Promise<string[]> {
    const labels = [...this.#lastServed.values()].map(
      async ({ served, session: { renewal, candidates } }) => {
        const target = renewal.identity?.target ?? candidates.find((candidate) => candidate.target)?.target;
        if (!target) return [];
        const tokenInfo = await this.minter.identify(served.token, target).catch(() => undefined);
        return tokenInfo?.principal?.label ?? [];
      },
    );
    return [...new Set((await Promise.all(labels)).flat())];
  }

  begin(attempt: AttemptInfo): void {
    this.attempt = attempt;
    this.#sessions.clear();
    this.toolCalls = [];
  }

  async answer(request: PluginRequest): Promise<PluginReply> {
    if (request.standIn) {
      const reply = await (await import('./stand-in.ts')).answerStandIn(
        request,
        this.minter,
        this.options.reporter,
      );
      const [program] = request.standIn;
      if ('token' in reply) this.rescues.add({ kind: 'stand-in', program }, program);
      return reply;
    }
    const session = this.sessionFor(request);
    if (!session) return unmanaged(request.env[TOKEN_VARIABLE]);
    const { renewal, block } = session;
    const dropsState = request.dropsStateOnError || block?.dialect?.dropsStateOnError === true;

    const { served, problem } = await renewal.getToken();
    if (!served) return this.#answerWithoutRenewal(session, problem, dropsState);
    if (problem && session.isStrict && !renewal.isProtected) return killProvider(session, 'expired', problem);
    if (problem) this.#warn(session, problem, served);

    const isRoutine = problem === undefined && session.served !== renewal.original;
    const isUnprobed = !session.served || (!isRoutine && served.token !== session.served.token);
    if (dropsState && isUnprobed && (await this.#staysRefused(session, served.token)))
      return killProvider(session, 'refused', 'the cluster refuses it');
    return this.#serve(session, served);
  }

  /** Returns undefined if the request neither carries a cloud's token nor asks for one. */
  sessionFor(request: PluginRequest): ProviderSession | undefined {
    const { spec, env } = request;
    const key = JSON.stringify([spec, env[TOKEN_VARIABLE], env[SECRETS_VARIABLE], clusterInfoOf(env)]);
    const { minter, attempt, entryProcess } = this;
    const renewal = this.#renewalsByRequest.get(key);
    const session =
      this.#sessions.get(key) ??
      createSession(request, { ...this.options, minter, attempt, entryProcess, renewal });
    if (!session) return undefined;
    this.#sessions.set(key, session);
    this.#renewalsByRequest.set(key, session.renewal);
    return session;
  }

  /** A session for kubectl or helm. It is not among the providers' sessions. */
  toolSession(caller: Caller): ProviderSession {
    return sessionOf(caller, { ...this.options, minter: this.minter, attempt: this.attempt });
  }

  /** With no new token, kubectl or helm gets the last one and fails as it would have, even under `--strict`. */
  async answerTool(session: ProviderSession): Promise<ServedReply> {
    const { served, problem } = await session.renewal.getToken();
    if (!served) return this.#serveExpired(session, this.#lastToken(session)?.token ?? '', problem);
    if (problem) this.#warn(session, problem, served);
    return this.#serve(session, served);
  }

  /** A provider that is killed gets no retry, so the wait for this run's own grant comes first. */
  async #staysRefused({ access, cloud, renewal }: ProviderSession, token: string): Promise<boolean> {
    const check = () => isRefused(access, token);
    if (!(await check())) return false;
    const { attempt, minter, options } = this;
    if (!attempt?.grants) return true;
    const target = renewal.identity?.target;
    const tokenInfo = target && (await tryAsking(minter.identify(token, target), CLUSTER_TIMEOUT));
    const timeout = attempt.grants.waitFor(cloud.name, tokenInfo?.principal?.label);
    const { stopped } = attempt.grants;
    if (!timeout || (await staysRefused(check, { timeout, stopped, reporter: options.reporter })))
      return true;
    this.rescues.add({ kind: 'grant' });
    return false;
  }

  #serve(session: ProviderSession, served: ServedToken): ServedReply {
    const { timing } = session.renewal;
    const replaced = this.#lastToken(session);
    const wasExpiring = (replaced?.validUntil ?? 0) - Date.now() < timing.margin + SECOND;
    if (replaced && replaced.token !== served.token && wasExpiring) {
      this.#renewed.add(served.token);
      this.options.reporter.debug(`renewed the token of ${session.label}`);
    }
    this.#lastServed.set(session.renewal, { session, served });
    session.served = served;
    session.renewalError = undefined;
    const renewAt = this.rescues.serving(session, served, timing.renewAt(served.validUntil, Date.now()));
    return { token: served.token, renewAt };
  }

  #lastToken({ renewal }: ProviderSession): ServedToken | undefined {
    return this.#lastServed.get(renewal)?.served ?? renewal.original;
  }

  /** Most providers get the expired token and fail as they would have. One that would drop state is killed. */
  async #answerWithoutRenewal(
    session: ProviderSession,
    problem: string,
    dropsState: boolean,
  ): Promise<PluginReply> {
    const last = this.#lastToken(session);
    if (!last || this.options.settings.strict) return killProvider(session, 'expired', problem);
    // Only the cluster can say for certain that a token has expired.
    if (dropsState && (await probe(session.access, last.token)).outcome !== 'accepted')
      return killProvider(session, 'expired', problem);
    return this.#serveExpired(session, last.token, problem);
  }

  #serveExpired(session: ProviderSession, token: string, problem: string): ServedReply {
    session.renewalError = problem;
    this.#warn(session, problem, undefined);
    return { token, renewAt: Date.now() + session.renewal.timing.pause };
  }

  /** Warns once while a fallback token is valid and once after, for all blocks that share a token or a problem. */
  #warn(
    { label, renewal, candidates }: ProviderSession,
    problem: string,
    fallback: ServedToken | undefined,
  ): void {
    // There are no candidates while Terraform withholds the plugin's arguments, and that is no fault.
    if (candidates.length === 0) return;
    const keys = [renewal.original?.token ?? label, problem].map((key) => `${Boolean(fallback)} ${key}`);
    const isRepeat = keys.some((key) => this.#warned.has(key));
    for (const key of keys) this.#warned.add(key);
    if (!isRepeat) this.options.reporter.warn(warning(label, problem.replace(/\.$/, ''), fallback));
  }
}

/** A token that no cloud issued is returned unchanged. */
function unmanaged(token: string | undefined): PluginReply {
  if (token?.startsWith(WITHHELD_TOKEN)) {
    const error =
      'the token that was written in the configuration is no longer there. ' +
      'Delete the *_tfauth_override.tf file that a killed run left';
    return { error, killProvider: true };
  }
  if (token) return { token, renewAt: Date.now() + HOUR };
  return { error: 'the provider has no credentials, or its cluster is not known yet', killProvider: false };
}

function killProvider(session: ProviderSession, why: 'expired' | 'refused', problem: string): PluginReply {
  session.killed = why;
  session.renewalError = problem;
  return { error: problem, killProvider: true };
}

function warning(label: string, problem: string, fallback: ServedToken | undefined): string {
  if (!fallback) return `cannot renew the expired token of ${label}: ${problem}.`;
  const left = fallback.validUntil === undefined ? 'now' : formatDuration(lifeLeft(fallback));
  return `cannot renew the token of ${label}: ${problem}. The current one is good for ${left}.`;
}
