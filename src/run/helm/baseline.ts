import { isRecord } from '../../base/json.ts';
import { destroys, type Invocation, isOn } from '../../terraform/arguments.ts';
import { withoutKeys } from '../../terraform/state.ts';
import { addressOf } from '../../terraform/trace.ts';
import { isInRepeatedModule } from '../auth-sources.ts';
import { resourceAt } from '../owners.ts';
import { isRelease } from './addresses.ts';
import { type Answer, unknown } from './answers.ts';
import type { Answers, ReleaseClusters, WhenToRead } from './clusters.ts';
import { clusterResources, isCluster, makesNewCluster, unknownAtPlan } from './host-sources.ts';
import type { Loss } from './messages.ts';
import type { Release } from './releases.ts';
import type { RunRecord } from './run-record.ts';
import type { Snapshot } from './snapshot.ts';

export interface Findings {
  readonly losses: readonly Loss[];
  /** Why tfauth could not ask, for each release that it must let go unconfirmed. */
  readonly unasked: ReadonlyMap<Release, string>;
}

/** The releases that were in the state when a command began, and what their clusters say of them since. */
export class Baseline {
  /** What the clusters said before the command started. */
  atStart: Answers = new Map();
  readonly #records = new Map<Release, readonly string[]>();

  constructor(
    readonly snapshot: Snapshot,
    /** Undefined when the configuration cannot be read. */
    readonly clusters: ReleaseClusters | undefined,
    private readonly record: RunRecord,
  ) {}

  async askAtStart(invocation: Invocation): Promise<void> {
    const answers = new Map(await this.ask(this.snapshot.releases, 'if-needed'));
    for (const [release, { kind }] of answers) {
      const excuse = kind === 'failed' && (await this.#clusterFate(release, invocation));
      if (excuse) answers.set(release, excuse);
    }
    this.atStart = answers;
  }

  async ask(releases: readonly Release[], read: WhenToRead, clusters = this.clusters): Promise<Answers> {
    const why = this.record.plan.isRemote ? 'the run is remote' : 'tfauth cannot read the configuration';
    if (releases.length === 0 || !clusters || this.record.plan.isRemote)
      return new Map(releases.map((release) => [release, unknown(why)]));
    const answers = await clusters.ask(releases, read);
    return new Map([...answers].map(([release, answer]) => [release, this.#inLightOfRun(release, answer)]));
  }

  /** Judges the releases that a plan takes to be gone. With `isApplied`, only those that applying it would lose. */
  async judgePlan(dropped: readonly Release[], isApplied: boolean): Promise<Findings> {
    // With `upgrade_install`, creating a release that exists takes it back into the state.
    const isAdopted = ({ address, object }: Release) =>
      isApplied &&
      this.record.plan.of(address) === 'create' &&
      isRecord(object.attributes) &&
      object.attributes.upgrade_install === true;
    const doubted = dropped.filter((release) => !this.getsNewCluster(release) && !isAdopted(release));
    // The provider may have been pointed at another cluster, in which the release is rightly created.
    const mayHaveMoved = doubted.some(
      (release) => this.record.plan.of(release.address) === 'create' && !this.#unknownAtPlan(release),
    );
    return this.judge(await this.ask(doubted, mayHaveMoved ? 'first' : 'if-needed'));
  }

  /** Judges releases that helm took to be gone, by what their clusters answered. */
  judge(answers: Answers): Findings {
    const losses: Loss[] = [];
    const unasked = new Map<Release, string>();
    for (const [release, answer] of answers) {
      if (answer.kind === 'gone') continue;
      const fault = answer.fault ?? this.#unknownAtPlan(release);
      if (answer.kind === 'unknown' && !fault) unasked.set(release, answer.why);
      else losses.push({ release, isRunning: answer.kind === 'running', fault });
    }
    return { losses, unasked };
  }

  /** Whether its cluster did not answer at the start, or was not asked. */
  isDoubted(release: Release): boolean {
    const answer = this.atStart.get(release);
    return !answer || answer.fault !== undefined;
  }

  getsNewCluster(release: Release): boolean {
    const { configuration } = this.snapshot;
    const block = this.clusters?.blockOf(release);
    return Boolean(block && configuration && makesNewCluster(block, configuration, this.record.plan));
  }

  /** A provisioner runs between the line that announces a deletion and the deletion. */
  hasProvisioner({ address }: Release): boolean {
    const { configuration } = this.snapshot;
    return Boolean(
      configuration && resourceAt(address, configuration)?.block.body.names.includes('provisioner'),
    );
  }

  #unknownAtPlan(release: Release) {
    const { configuration } = this.snapshot;
    const { plan } = this.record;
    const block = this.clusters?.blockOf(release);
    const wasRead = ['delete', 'replace'].includes(plan.of(release.address) ?? '');
    if (!block || !configuration || wasRead || plan.isRemote || this.getsNewCluster(release))
      return undefined;
    return unknownAtPlan(block, configuration, plan);
  }

  #inLightOfRun(release: Release, answer: Answer): Answer {
    if (answer.kind !== 'running') {
      const first = this.atStart.get(release);
      return first?.kind === 'gone' ? first : answer;
    }
    const isInstalling = this.record.changes.some(
      ({ action, address }) => action === 'create' && isRelease(address),
    );
    if (!isInstalling) this.#records.set(release, answer.records);
    // A replacement has the name of the release that it replaces, but none of its records.
    const isOld = this.#records.get(release)?.some((uid) => answer.records.includes(uid)) ?? true;
    return isOld || answer.isUpgraded ? answer : { kind: 'gone', host: answer.host };
  }

  /** A cluster that does not answer is no obstacle if its own provider finds it gone, or the command replaces it. */
  async #clusterFate(release: Release, invocation: Invocation): Promise<Answer | undefined> {
    const { clusters, snapshot } = this;
    if (!clusters || !snapshot.configuration) return undefined;
    const mayReplace =
      invocation.command === 'apply' && !destroys(invocation) && !isOn(invocation, 'refresh-only');
    for (const origin of clusterResources(clusters.blockOf(release), snapshot.configuration)) {
      const address = addressOf(origin);
      if (isInRepeatedModule(origin, snapshot.configuration)) continue;
      const fate = await clusters.oracle.fateOf(address);
      const isStored = snapshot.objects.some((object) => withoutKeys(object.address) === address);
      if (fate === 'created' && isStored && isCluster(origin)) return { kind: 'gone' };
      if (fate === 'replaced' && mayReplace) return unknown(`${address} is being replaced`);
    }
    return undefined;
  }
}
