// Asks the clusters of a command's helm providers whether releases are installed.
import { setTimeout as sleep } from 'node:timers/promises';
import { cached } from '../../../base/cached.ts';
import { messageOf } from '../../../base/errors.ts';
import { groupBy } from '../../../base/groups.ts';
import { lookUp } from '../../../diagnosis/evidence/cloud.ts';
import { cloudTargetOf, hostOrigins } from '../../../diagnosis/evidence/cloud-target.ts';
import type { EvidenceContext } from '../../../diagnosis/evidence/context.ts';
import { sourcesOfBlocks } from '../../../diagnosis/evidence/owners.ts';
import { isSameHost } from '../../../kubernetes/api.ts';
import { isInRepeatedModule, tokenOrigins } from '../../../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { whyNotOnDisk } from '../../../terraform/config/backend.ts';
import { addressOf, isResource, type Origin } from '../../../terraform/config/trace.ts';
import { memberText } from '../../../terraform/plan/archive.ts';
import type { Evaluator } from '../../../terraform/query/console.ts';
import type { QueryContext } from '../../../terraform/query/context.ts';
import { evaluatorFor } from '../../../terraform/query/evaluator.ts';
import { TerraformQuery } from '../../../terraform/query/index.ts';
import { mayCopyState, onCopyOf } from '../../../terraform/query/state-copy.ts';
import { parseState, type StateObject } from '../../../terraform/state/index.ts';
import type { Run } from '../../context.ts';
import type { PreparedRun } from '../../prepare/index.ts';
import type { Release } from '../releases.ts';
import type { Snapshot } from '../snapshot.ts';
import { type Answer, type Fault, supersedes, unknown } from './answers.ts';
import { type Connection, connect, hasOwnTunnel, type Owner, ownerOf } from './connection.ts';
import { isCluster } from './host-sources.ts';
import { lookUpReleases } from './look-up.ts';
import { ThroughProvider } from './through-provider.ts';

interface ClustersOptions {
  readonly context: QueryContext;
  /** Whether Terraform reads this data source or resource anew, so that the value in the state is not the provider's. */
  isReadAgain(address: string): boolean;
}

export type Answers = ReadonlyMap<Release, Answer>;
export type WhenToRead = 'first' | 'if-needed' | 'never';

const PAUSE_BETWEEN_TRIES = 250;

/** Undefined when the configuration cannot be read. */
export function clustersOf(
  run: Run,
  prepared: PreparedRun,
  { text, objects, configuration }: Snapshot,
  isReadAgain: ClustersOptions['isReadAgain'],
): ReleaseClusters | undefined {
  if (!configuration) return undefined;
  const { invocation, loaded, env } = prepared;
  const state = { text, objects: objects.filter(({ deposed }) => !deposed) };
  const { plan } = loaded;
  const context = { ...run, invocation, configuration, plan, env, state, lockless: true, bisects: true };
  // A deletion that ends after Ctrl-C must be confirmed like any other.
  const unstopped = { ...run, stopped: new AbortController().signal };
  return new ReleaseClusters(unstopped, prepared, { context, isReadAgain });
}

/** Asks the clusters of a command's helm providers about releases, by the configuration and one state. */
export class ReleaseClusters {
  readonly query: TerraformQuery;
  readonly #evidence: EvidenceContext;
  readonly #provider: ThroughProvider;
  readonly #connections = new Map<string, Promise<Connection>>();
  readonly #owners = new Map<Release, Owner>();
  /** Where tfauth has seen each release run. */
  readonly #seenAt = new Map<Release, string | undefined>();
  #reading: Promise<unknown> | undefined;
  #read: readonly string[] = [];
  /** The data sources could not be read, so the run is likely to fail with an error of its own. */
  hasReadFailed = false;

  constructor(
    private readonly run: Run,
    private readonly prepared: PreparedRun,
    private readonly options: ClustersOptions,
  ) {
    const { context } = options;
    const evaluators = new Map<string | undefined, Evaluator>();
    const evaluatorOn = (state?: string) =>
      cached(evaluators, state, () => evaluatorFor(state ? onCopyOf(state, context) : context));
    this.query = new TerraformQuery(context, async (texts) => {
      const state = this.#providersState();
      const values = await evaluatorOn(state)(texts);
      // A refresh drops a cluster that is gone, and only the stored state still says where it was.
      const stored =
        state && values.includes(undefined) && this.#lacksCluster(state) ? await evaluatorOn()(texts) : [];
      return values.map((value, at) => value ?? stored[at]);
    });
    this.#evidence = { ...run, query: this.query };
    this.#provider = new ThroughProvider(context);
  }

  blockOf(release: Release): KubernetesBlock {
    return this.#ownerOf(release).protection.block;
  }

  /** False where the provider may have read another host than the one that tfauth asks. */
  knowsHost(release: Release): boolean {
    return this.#areCurrent(hostOrigins(this.blockOf(release), this.options.context.configuration));
  }

  async hasOwnPlugin(release: Release): Promise<boolean> {
    return (await this.#connectionOf(release)).inspection.exec !== undefined;
  }

  /**
   * Never rejects. `read` says when to read the data sources again, which takes a targeted plan. They are always read
   * before a refusal of the state's token counts.
   */
  async ask(releases: readonly Release[], read: WhenToRead): Promise<Answers> {
    const mayRead = read !== 'never';
    try {
      if (read === 'first' || (mayRead && releases.some((release) => this.#needsToken(release))))
        await this.#readSources(releases);
      const first = await this.#askOnce(releases);
      const unsettled = [...first].flatMap(([each, answer]) => (this.#settles(each, answer) ? [] : each));
      if (unsettled.length === 0) return first;

      // The state's values or a kubeconfig may be old, a plugin's token may have expired, and a network can falter.
      const mayBeOldToken = (release: Release) => {
        const fault = first.get(release)?.fault;
        return fault && !fault.isUnreachable && !this.#isTokenCurrent(release);
      };
      if (mayRead || unsettled.some(mayBeOldToken)) await this.#readSources(unsettled);
      else await sleep(PAUSE_BETWEEN_TRIES);
      for (const release of unsettled) this.#connections.delete(this.#keyOf(release));
      const second = [...(await this.#askOnce(unsettled))].filter(([each, answer]) =>
        supersedes(answer, first.get(each)),
      );
      return await this.#askProviders(await this.#weighFailures(new Map([...first, ...second])));
    } catch (error) {
      this.run.reporter.debug(`cannot ask about releases: ${error instanceof Error ? error.stack : error}`);
      return new Map(releases.map((release) => [release, unknown(messageOf(error))]));
    }
  }

  /** Any cluster but its own says that a release is gone, so only one in which tfauth saw it run is believed at once. */
  #settles(release: Release, answer: Answer): boolean {
    if (answer.kind === 'gone') return isSameHost(this.#seenAt.get(release), answer.host);
    return answer.kind === 'running' && !answer.fault;
  }

  /** One request for each provider and namespace. */
  async #askOnce(releases: readonly Release[]): Promise<Answers> {
    const groups = groupBy(releases, (release) => `${this.#keyOf(release)} ${release.namespace}`);
    const answers = [...groups.values()].map(async (group) => {
      const [first] = group;
      const answerFor = await lookUpReleases(
        await this.#connectionOf(first),
        {
          namespace: first.namespace,
          names: group.map(({ name }) => name),
          refusals: this.#refusalsFor(group),
        },
        this.run,
      );
      return group.map((release) => [release, answerFor(release.name)] as const);
    });
    const all = new Map((await Promise.all(answers)).flat());
    for (const [release, { kind, host }] of all) if (kind === 'running') this.#seenAt.set(release, host);
    return all;
  }

  /** What tfauth cannot ask, the provider may. */
  async #askProviders(answers: Answers): Promise<Answers> {
    const asked = [...answers].map(async ([release, answer]): Promise<readonly [Release, Answer]> => {
      if (answer.kind !== 'unknown') return [release, answer];
      const { driver, inspection } = await this.#connectionOf(release);
      const host = this.knowsHost(release) ? (inspection.access ?? inspection.endpoint)?.host : undefined;
      const question = { owner: this.#ownerOf(release), host, driver, isLive: this.#isLive(release) };
      const told = await this.#provider.ask(release, question);
      const isServed = this.run.broker.sessions.some(
        ({ block }) => !block || block === this.blockOf(release),
      );
      const isVoid = !told || (told.fault?.mayBeCured && isServed);
      return [release, isVoid ? answer : { ...told, host: answer.host }];
    });
    return new Map(await Promise.all(asked));
  }

  /** A failure is no cause where the cluster is gone, or where the provider has a way that tfauth lacks. */
  async #weighFailures(answers: Map<Release, Answer>): Promise<Answers> {
    const excuses = new Map<string, Promise<Answer | undefined>>();
    for (const [release, { kind, fault }] of answers) {
      if (kind !== 'failed') continue;
      const key = this.#keyOf(release);
      if (!excuses.has(key)) excuses.set(key, this.#excuse(release, fault));
      const excuse = await excuses.get(key);
      if (excuse) answers.set(release, excuse);
    }
    return answers;
  }

  async #excuse(release: Release, fault: Fault): Promise<Answer | undefined> {
    const { inspection } = await this.#connectionOf(release);
    const { block, endpoint, access = endpoint } = inspection;
    const login = { credential: undefined, access };
    const target = await cloudTargetOf(block, login, this.query);
    const cloudInfo = target?.recordedId ? await lookUp(target, login, undefined, this.#evidence) : undefined;
    if (cloudInfo?.cluster === 'absent' && cloudInfo.isRecordedPlace)
      return { kind: 'gone', host: access?.host };
    return fault.isUnreachable && hasOwnTunnel(block, this.options.context.configuration)
      ? unknown('its tunnel is open only to Terraform')
      : undefined;
  }

  /** Without live credentials, only a token that is read as the provider's will be can stand for it. */
  #needsToken(release: Release): boolean {
    return !this.#isLive(release) && !this.#isTokenCurrent(release);
  }

  /** A cluster that has answered in this run and now refuses has changed its mind, unless an old token has expired. */
  #refusalsFor(group: readonly [Release, ...Release[]]): number[] {
    if (this.#isTokenCurrent(group[0])) return [401, 403];
    if (!group.some((release) => this.#seenAt.has(release))) return [];
    const { configuration, env, plan } = this.options.context;
    const canReadAgain = !plan && !whyNotOnDisk(configuration, env, false);
    return canReadAgain ? [401, 403] : [403];
  }

  #isTokenCurrent(release: Release): boolean {
    return this.#areCurrent(tokenOrigins(this.blockOf(release), this.options.context.configuration));
  }

  /** Whether tfauth has the values that the provider gets from these origins. */
  #areCurrent(origins: readonly Origin[]): boolean {
    const { context, isReadAgain } = this.options;
    return origins.filter(isResource).every((origin) => {
      const address = addressOf(origin);
      if (origin.mode === 'ephemeral' || (isReadAgain(address) && !this.#read.includes(address)))
        return false;
      if (!context.plan && !isReadAgain(address)) return true;
      // Without the newer state, only a data source's own values can be put into a question.
      const canBeBound = origin.mode === 'data' && !isInRepeatedModule(origin, context.configuration);
      return canBeBound || this.#providersState() !== undefined;
    });
  }

  #lacksCluster(state: string): boolean {
    const count = (objects: readonly StateObject[] = []) =>
      objects.filter(({ mode, address }) => mode === 'managed' && isCluster(address)).length;
    return count(parseState(state)) < count(this.options.context.state?.objects);
  }

  /** The state that the provider's arguments are evaluated on, where that is newer than the stored one. */
  #providersState(): string | undefined {
    const { context } = this.options;
    const archive = context.plan?.archive;
    return mayCopyState(context)
      ? archive
        ? memberText(archive, 'tfstate')
        : this.query.refreshedState
      : undefined;
  }

  /** An encrypted plan may hold an override that tfauth cannot see, and `--live` says that it does. */
  #isLive(release: Release): boolean {
    const isLivePlan = this.prepared.loaded.plan?.isEncrypted === true && this.run.settings.live === true;
    return isLivePlan || this.#ownerOf(release).protection.kind === 'live';
  }

  /** Reads and refreshes what every helm block's arguments come from, once, as the command will. */
  async #readSources(releases: readonly Release[]): Promise<void> {
    const { context, isReadAgain } = this.options;
    const sourcesOf = (blocks: readonly KubernetesBlock[]) =>
      sourcesOfBlocks(blocks, context.configuration, ['data', 'resource']).filter(isReadAgain);
    if (context.plan || sourcesOf(releases.map((release) => this.blockOf(release))).length === 0) return;
    const blocks = this.prepared.overrides.protections
      .map(({ block }) => block)
      .filter(({ type }) => type === 'helm');
    this.#reading ??= this.query.read(sourcesOf(blocks)).then((read) => {
      this.#read = read ?? [];
      this.hasReadFailed = read === undefined;
      this.#connections.clear();
    });
    await this.#reading;
  }

  #connectionOf(release: Release): Promise<Connection> {
    const key = this.#keyOf(release);
    const connection =
      this.#connections.get(key) ?? connect(this.#ownerOf(release), this.#isLive(release), this.#evidence);
    this.#connections.set(key, connection);
    return connection;
  }

  /** The number of contacts is part of it, so that a connection is made again once a plugin has reported it. */
  #keyOf(release: Release): string {
    const { protection, key } = this.#ownerOf(release);
    const { module, provider } = protection.block;
    const sessions = this.run.broker.sessions.filter(({ block }) => block === protection.block);
    return JSON.stringify([module.key, provider.key, key, sessions.length]);
  }

  #ownerOf(release: Release): Owner {
    const owner =
      this.#owners.get(release) ??
      ownerOf(release, this.prepared.overrides.protections, this.options.context.configuration);
    this.#owners.set(release, owner);
    return owner;
  }
}
