import { cached } from '../../base/cached.ts';
import { isRecord } from '../../base/json.ts';
import { resourceAt } from '../../diagnosis/evidence/owners.ts';
import { destroys, type Invocation, isOn } from '../../terraform/command-line/arguments.ts';
import type { Preview } from '../../terraform/query/index.ts';
import { withoutKeys } from '../../terraform/state/index.ts';
import { isRelease } from './addresses.ts';
import type { AttemptOutput } from './attempt-output.ts';
import { type Answer, type Fault, supersedes, unknown } from './cluster/answers.ts';
import { HostSources } from './cluster/host-sources.ts';
import type { Answers, ReleaseClusters, WhenToRead } from './cluster/index.ts';
import type { Loss } from './losses.ts';
import { PlannedActions } from './planned-actions.ts';
import type { Release } from './releases.ts';
import type { Snapshot } from './snapshot.ts';

export interface Findings {
  readonly losses: readonly Loss[];
  /** Why tfauth could not ask, for each release that it lets go unconfirmed. */
  readonly unverified: ReadonlyMap<Release, string>;
}

const NEW_LOGIN = unknown('this run changes its credential');

/** The releases that were in the state when a command began, and what their clusters say of them since. */
export class Baseline {
  /** What the clusters said before the command started. */
  atStart: Answers = new Map();
  /** The releases that the command left in the state, or installed again as failed, once it has ended. */
  atEnd: readonly Release[] | undefined;
  /** Each release's host when it was first asked about. */
  readonly #hosts = new Map<Release, string | undefined>();
  readonly #previews = new Map<string, Promise<PlannedActions>>();
  readonly #records = new Map<Release, readonly string[]>();
  /** The releases whose credential this apply changes, each with the fault of the one in the state. */
  readonly #awaitingLogin = new Map<Release, Fault | undefined>();
  /** The releases that keep their cluster, although the plan replaces a source of its host. */
  readonly #keepingCluster = new Set<Release>();

  constructor(
    readonly snapshot: Snapshot,
    /** Undefined when the configuration cannot be read. */
    readonly clusters: ReleaseClusters | undefined,
    private readonly output: AttemptOutput,
  ) {}

  /** A host or a credential that fails is no obstacle to an apply that replaces it. */
  async askAtStart(invocation: Invocation): Promise<void> {
    const answers = new Map(await this.ask(this.snapshot.releases, 'if-needed'));
    const mayReplace =
      invocation.command === 'apply' && !destroys(invocation) && !isOn(invocation, 'refresh-only');
    for (const [release, { kind, fault }] of mayReplace ? answers : []) {
      const sources = kind === 'failed' ? this.sourcesOf(release) : undefined;
      if (sources?.instances.length && sources.areChangedBy(await this.#preview(sources.targets)))
        answers.set(release, unknown('its host is being replaced'));
      else if (sources && !fault?.isUnreachable && (await this.#changesAny(sources.others))) {
        this.#awaitingLogin.set(release, fault);
        answers.set(release, NEW_LOGIN);
      }
    }
    this.atStart = answers;
  }

  async ask(releases: readonly Release[], read: WhenToRead, clusters = this.clusters): Promise<Answers> {
    const why = this.output.plan.isRemote ? 'the run is remote' : 'tfauth cannot read the configuration';
    if (releases.length === 0 || !clusters || this.output.plan.isRemote)
      return new Map(releases.map((release) => [release, unknown(why)]));
    // A provider that has had to connect, and has not called tfauth's plugin, will get no other token from it.
    const unhandled = releases.filter(({ address }) => !this.output.hasHandled(address));
    const answers = new Map(await clusters.ask(releases, read));
    for (const release of unhandled)
      if (answers.get(release)?.fault?.mayBeCured)
        answers.set(release, unknown('its token is not known yet'));
    for (const [release, { host }] of answers) if (!this.#hosts.has(release)) this.#hosts.set(release, host);
    const isOutdated = (release: Release, { kind, fault }: Answer) =>
      kind === 'failed' &&
      !fault.isUnreachable &&
      clusters === this.clusters &&
      this.#awaitingLogin.has(release) &&
      this.#isDeleted(release);
    return new Map(
      [...answers].map(([release, answer]) => [
        release,
        isOutdated(release, answer)
          ? { ...NEW_LOGIN, host: answer.host }
          : this.#inLightOfRun(release, answer),
      ]),
    );
  }

  /** Judges the releases that a plan takes to be gone. With `isApplied`, only those that applying it would lose. */
  async judgePlan(dropped: readonly Release[], isApplied: boolean): Promise<Findings> {
    // With `upgrade_install`, creating a release that exists takes it back into the state.
    const isAdopted = ({ address, object }: Release) =>
      isApplied &&
      this.output.plan.of(address) === 'create' &&
      isRecord(object.attributes) &&
      object.attributes.upgrade_install === true;
    const answers = await this.ask(
      dropped.filter((release) => !isAdopted(release)),
      'never',
    );
    await this.#findKeptClusters(dropped);
    const doubted = [...answers].flatMap(([release, { kind }]) =>
      kind === 'gone' || this.getsNewCluster(release) ? [] : release,
    );
    // The provider may have been pointed at another cluster, in which the release is rightly created.
    const unexplained = doubted.filter((release) => !this.#faultIn(this.output.plan, release));
    const mayHaveMoved = unexplained.some(({ address }) => this.output.plan.of(address) === 'create');
    const again = unexplained.filter((release) => mayHaveMoved || answers.get(release)?.kind !== 'running');
    const latest = new Map([...answers, ...(await this.ask(again, mayHaveMoved ? 'first' : 'if-needed'))]);
    return this.judge(new Map([...latest].filter(([release]) => doubted.includes(release))));
  }

  /**
   * Judges releases that helm took to be gone, by what their clusters answered. One that vanished in a refresh is lost
   * unless it is confirmed gone. With no answer, only a deletion stands, as a healthy destroy would otherwise fail.
   */
  async judge(answers: Answers): Promise<Findings> {
    const losses: Loss[] = [];
    const unverified = new Map<Release, string>();
    for (const [release, answer] of answers) {
      if (answer.kind === 'gone') continue;
      const { host } = answer;
      const fault =
        answer.fault ??
        this.#faultIn(this.output.plan, release) ??
        (await this.#hiddenFault(release)) ??
        // The refresh came before the new credential.
        (this.#wasDroppedAtPlan(release) ? this.#awaitingLogin.get(release) : undefined);
      if (answer.kind !== 'unknown' || fault)
        losses.push({ release, host, isRunning: answer.kind === 'running', fault });
      else if (this.output.plan.isRemote || answer.isClusterDestroyed || this.#isDeleted(release))
        unverified.set(release, answer.why);
      else losses.push({ release, host, isRunning: false, fault, whyUnasked: answer.why });
    }
    return { losses, unverified };
  }

  /** Whether its cluster did not answer at the start, or was not asked. */
  isDoubted(release: Release): boolean {
    const answer = this.atStart.get(release);
    return !answer || answer.fault !== undefined;
  }

  getsNewCluster(release: Release): boolean {
    const isReplaced = this.sourcesOf(release)?.areReplacedBy(this.output.plan) ?? false;
    return isReplaced && !this.#keepingCluster.has(release);
  }

  sourcesOf(release: Release): HostSources | undefined {
    const { configuration, objects } = this.snapshot;
    const block = this.clusters?.blockOf(release);
    return block && configuration && new HostSources(block, configuration, objects, this.#hosts.get(release));
  }

  /** A provisioner, or the block's own plugin, runs between the line that announces a deletion and the deletion. */
  async mayDeleteLate(release: Release): Promise<boolean> {
    const { configuration } = this.snapshot;
    const resource = configuration && resourceAt(release.address, configuration);
    return (
      resource?.block.body.names.includes('provisioner') ||
      (await this.clusters?.hasOwnPlugin(release)) === true
    );
  }

  async #findKeptClusters(releases: readonly Release[]): Promise<void> {
    const previews = new Map<string, Promise<Preview | undefined> | undefined>();
    for (const release of releases) {
      const sources = this.sourcesOf(release);
      if (!sources?.areOnlyRelaysReplacedBy(this.output.plan)) continue;
      const { targets } = sources;
      const preview = await cached(previews, targets.join(), () => this.clusters?.query.preview(targets));
      if (preview && sources.keepHostThrough(preview.changes)) this.#keepingCluster.add(release);
    }
  }

  #isDeleted({ address }: Release): boolean {
    return this.output.plan.deletes(address) || this.output.deletionOf(address) !== undefined;
  }

  #faultIn(plan: PlannedActions, release: Release): Fault | undefined {
    return this.#wasDroppedAtPlan(release) ? this.sourcesOf(release)?.faultIn(plan) : undefined;
  }

  /** A destroy does not print what it has put off, so a plan of the host's sources must show it. */
  async #hiddenFault(release: Release): Promise<Fault | undefined> {
    const sources = this.#wasDroppedAtPlan(release) ? this.sourcesOf(release) : undefined;
    return sources?.targets.length ? sources.faultIn(await this.#preview(sources.targets)) : undefined;
  }

  #wasDroppedAtPlan(release: Release): boolean {
    const { plan } = this.output;
    return !plan.deletes(release.address) && !plan.isRemote && !this.getsNewCluster(release);
  }

  #inLightOfRun(release: Release, answer: Answer): Answer {
    if (answer.kind !== 'running') {
      const first = this.atStart.get(release);
      if (first?.kind !== 'gone' || supersedes(answer, first)) return answer;
      return this.output.wasFound(release.address)
        ? unknown(`the provider found it, and ${first.host} did not have it`)
        : first;
    }
    const { records } = answer;
    if (!records)
      return this.#mayHaveInstalled(release) ? unknown('this run may have installed it again') : answer;
    const isInstalling = this.output.changes.some(
      ({ action, address }) => action === 'create' && isRelease(address),
    );
    if (!isInstalling) this.#records.set(release, records);
    // A replacement has the name of the release that it replaces, but none of its records.
    const isOld = this.#records.get(release)?.some((uid) => records.includes(uid)) ?? true;
    return isOld || answer.isUpgraded ? answer : { kind: 'gone', host: answer.host };
  }

  /** The output gives no namespace, and no name for a creation that failed, but `atEnd` has both. */
  #mayHaveInstalled({ name, namespace }: Release): boolean {
    const isStored = this.atEnd?.some((each) => each.name === name && each.namespace === namespace);
    return isStored !== false && this.output.mayHaveInstalled(name);
  }

  async #changesAny(resources: readonly string[]): Promise<boolean> {
    if (resources.length === 0) return false;
    const changed = (await this.#preview(resources)).addresses('create', 'update', 'replace');
    return changed.some((address) => resources.includes(withoutKeys(address)));
  }

  /** What a plan would do to some sources of a connection. */
  #preview(targets: readonly string[]): Promise<PlannedActions> {
    return cached(this.#previews, targets.join(), async () => {
      const plan = new PlannedActions();
      plan.read(Buffer.from((await this.clusters?.query.plan(targets)) ?? ''));
      return plan;
    });
  }
}
