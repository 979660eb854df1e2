import { once } from 'node:events';
import { lazily } from '../../base/cached.ts';
import { classify } from '../../diagnosis/causes.ts';
import { commandValues } from '../../diagnosis/evidence/command-values.ts';
import { destroys, flag, flagValue, isOn, withFlags } from '../../terraform/command-line/arguments.ts';
import { whyNotOnDisk } from '../../terraform/config/backend.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import { memberText, planState } from '../../terraform/plan/archive.ts';
import { priorObjects } from '../../terraform/plan/json.ts';
import { showSavedPlan } from '../../terraform/plan/saved-plan.ts';
import { stateVersion, withoutKeys } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import { withWrittenState } from '../invocation.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { reusesStoredValues } from '../prepare/refresh.ts';
import { isTargeted } from './addresses.ts';
import type { AttemptOutput } from './attempt-output.ts';
import { Baseline } from './baseline.ts';
import { opensTunnel } from './cluster/connection.ts';
import { clustersOf } from './cluster/index.ts';
import { type Loss, lossErrors, named, unreadStateErrors, warnOfUnreadState } from './losses.ts';
import { restoreLostReleases } from './outcome.ts';
import { stateBefore } from './plan-file.ts';
import { missingFrom, type Release, releasesIn, upstreamOfRelease } from './releases.ts';
import { type Snapshot, snapshotReader } from './snapshot.ts';
import { ReleaseWatch } from './watch.ts';

/** Guards a command that writes state: asks before it starts, watches as it runs, and checks what it leaves. */
export class StateGuard {
  readonly mayHaveToStop = true;
  readonly #startedAt = Date.now();
  readonly #readState;
  readonly #watch;
  #baseline: Promise<Baseline | undefined> = Promise.resolve(undefined);
  /** The releases that a saved plan took to be gone when it was made. */
  #droppedByPlan: readonly Release[] = [];
  #isStateUnread = false;
  #hasProgressed = false;
  #mayHaveRefreshed = false;

  constructor(
    private readonly run: Run,
    private readonly prepared: PreparedRun,
    private readonly output: AttemptOutput,
  ) {
    this.#readState = snapshotReader(run, prepared);
    this.#watch = new ReleaseWatch(run, output, () => this.#baseline);
  }

  async prepare(): Promise<GuardError[]> {
    const { run, prepared } = this;
    // An import refreshes nothing but its own object.
    if (prepared.invocation.command === 'import' || run.stopped.aborted) return [];
    const stopped = once(run.stopped, 'abort').then(() => []);
    const losses = await Promise.race([this.#foreseeLosses(), stopped]);
    const headline = prepared.loaded.plan
      ? `helm could not read ${named(losses)}, and this plan would take that to mean "gone".`
      : `helm cannot read ${named(losses)}, and would take that to mean "gone".`;
    const done = [
      `Nothing was run${losses.some(({ release }) => this.#droppedByPlan.includes(release)) ? '. Make a new plan' : ''}.`,
    ];
    return lossErrors(losses, { headline, done }, commandValues(run, prepared.invocation));
  }

  async whyNotRefresh(): Promise<string | undefined> {
    const baseline = await this.#start();
    const release = baseline?.snapshot.releases.find((each) => baseline.atStart.get(each)?.fault);
    this.#mayHaveRefreshed = !release;
    return release && `helm cannot read ${release.address}, and a refresh could drop it from the state`;
  }

  read(chunk: Buffer): void {
    const { plan } = this.output;
    if (plan.isComplete) return;
    plan.read(chunk);
    if (plan.isComplete) this.#watch.onPlanned();
  }

  progress(progress: Progress): void {
    this.output.progress(progress);
    if (!this.#hasProgressed) this.#onLocked();
    this.#hasProgressed = true;
    this.#watch.progress(progress);
  }

  async finish({ errors }: { readonly errors: readonly Diagnostic[] }): Promise<GuardError[]> {
    const { run, prepared, output } = this;
    await this.#watch.settled();
    // Whatever has left the state then is another run's doing.
    const isShutOut =
      errors.some((error) => ['state-locked', 'plan-stale'].includes(classify(error))) &&
      !this.#hasProgressed;
    const mayHaveDropped =
      output.hasTouchedReleases || this.#mayHaveRefreshed || prepared.loaded.plan !== undefined;
    const isIdle = !mayHaveDropped || (prepared.invocation.command === 'import' && !this.#mayHaveRefreshed);
    if (isShutOut || (isIdle && !this.#watch.interruption)) return [];
    const baseline = await this.#baseline;
    if (!baseline && !output.plan.isRemote && output.dropped.length > 0) {
      const stop = this.#watch.interruption?.wasSent ? 'tfauth interrupted the run. ' : '';
      return unreadStateErrors(output.dropped, `${stop}If the state has lost a release, import it again.`);
    }
    if (!baseline) warnOfUnreadState(run.reporter);
    if (!baseline?.snapshot.releases.length) return [];
    // Terraform tells the user to push the file that it wrote in the backend's place, so a release belongs in there.
    const isUnsaved = errors.some((error) => classify(error) === 'state-not-saved');
    const written = isUnsaved
      ? withFlags(prepared.invocation, flag('state-out', 'errored.tfstate'))
      : prepared.invocation;
    const invocation = withWrittenState(run.folder, written, this.#startedAt);
    const after = await this.#readState(invocation);
    const isSealed = isUnsaved && !after;
    return restoreLostReleases({
      run,
      prepared: isSealed ? prepared : { ...prepared, invocation },
      isSealed,
      output,
      baseline,
      watch: this.#watch,
      after,
      errors,
    });
  }

  readonly #start = lazily(async () => {
    const { invocation, loaded } = this.prepared;
    this.#baseline = this.#readState(invocation, () => stateBefore(loaded.plan?.archive)).then(
      (snapshot) => snapshot && this.#baselineOf(snapshot),
    );
    const baseline = await this.#baseline;
    this.#isStateUnread = !baseline;
    const { configuration } = baseline?.snapshot ?? {};
    // On another machine the cluster may well answer. `--live` is the user's word that the run takes place here.
    const { settings, env } = this.run;
    if (configuration && (settings.live || !whyNotOnDisk(configuration, env, false)))
      await baseline?.askAtStart(invocation);
    return baseline;
  });

  async #foreseeLosses(): Promise<readonly Loss[]> {
    const baseline = await this.#start();
    // The run is about to fail with Terraform's own error, which says more. If not, the watch stops it.
    if (!baseline || baseline.clusters?.hasReadFailed) return [];
    const atStake = [...baseline.atStart].filter(
      ([release, { fault }]) => fault && this.#isSureToReach(release, baseline),
    );
    const planned = await baseline.judgePlan(this.#droppedByPlan, true);
    return [...(await baseline.judge(new Map(atStake))).losses, ...planned.losses];
  }

  #isSureToReach(release: Release, baseline: Baseline): boolean {
    const { address, object } = release;
    const { invocation, loaded } = this.prepared;
    if (loaded.plan) return this.output.plan.deletes(address);
    // A program of the run's own may open the way or log in first, so the cluster is asked as the release is refreshed.
    // tfauth has run the provider's own sources already, but a tunnel that one opened may have closed since.
    const isUnreachable = baseline.atStart.get(release)?.fault?.isUnreachable;
    const readAlready = (!isUnreachable && baseline.sourcesOf(release)?.targets) || [];
    const mayOpenWay = (it: string) =>
      (/(?:^|\.)data\.external\./.test(it) || opensTunnel(it)) && !readAlready.includes(it);
    if (upstreamOfRelease(release, baseline.snapshot.configuration).some(mayOpenWay)) return false;
    if (!destroys(invocation)) return isTargeted(address, invocation) && isOn(invocation, 'refresh', true);
    // A targeted destroy also takes whatever depends on its targets.
    const managed = (object.dependencies ?? []).filter((it) => !/(?:^|\.)data\.[^.]+\.[^.]+$/.test(it));
    return [address, ...managed].some((it) => isTargeted(it, invocation));
  }

  async #baselineOf(snapshot: Snapshot): Promise<Baseline> {
    const { run, prepared, output } = this;
    const { plan } = prepared.loaded;
    if (snapshot.releases.length === 0) return new Baseline(snapshot, undefined, output);
    if (!plan) {
      const isStored =
        run.settings.refreshAuth === 'never' &&
        (await reusesStoredValues(prepared.invocation, () => run.tool.version()));
      return new Baseline(
        snapshot,
        clustersOf(run, prepared, snapshot, () => !isStored),
        output,
      );
    }

    const shown = await showSavedPlan(run.tool, prepared.invocation, plan);
    const objects = plan.archive ? planState(plan.archive) : shown && priorObjects(shown);
    const isStale =
      plan.archive && stateVersion(memberText(plan.archive, 'tfstate')) !== stateVersion(snapshot.text);
    if (shown && objects && !isStale) {
      output.plan.readSaved(shown);
      const current = snapshot.releases.filter(({ object }) => !object.deposed);
      this.#droppedByPlan = missingFrom(releasesIn(objects, undefined), current);
    }
    const deferred = output.plan.addresses('read').map(withoutKeys);
    const planned = plan.archive ? snapshot : { ...snapshot, objects: objects ?? snapshot.objects };
    return new Baseline(
      snapshot,
      clustersOf(run, prepared, planned, (address) => deferred.includes(address)),
      output,
    );
  }

  /** A run that has waited for the lock may start from another state than tfauth read, or could not read. */
  #onLocked(): void {
    const { invocation, loaded } = this.prepared;
    const mayHaveWaited = !loaded.plan && flagValue(invocation, 'lock-timeout') !== undefined;
    if (invocation.command === 'import' || !(mayHaveWaited || this.#isStateUnread)) return;
    const earlier = this.#baseline;
    this.#baseline = Promise.all([earlier, this.#readState(invocation)]).then(([baseline, now]) => {
      const isAnother = now && stateVersion(now.text) !== stateVersion(baseline?.snapshot.text ?? '');
      // A write that is this run's own may have dropped a release already.
      const isOwn = this.#mayHaveRefreshed || this.output.plan.isComplete;
      return isAnother && !isOwn ? this.#baselineOf(now) : baseline;
    });
    this.#watch.whileSuspended(() => this.#baseline);
  }
}
