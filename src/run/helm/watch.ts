import type { Progress } from '../../terraform/output/diagnostic.ts';
import type { Run } from '../context.ts';
import { comparableAddress, isRelease } from './addresses.ts';
import type { AttemptOutput } from './attempt-output.ts';
import type { Baseline } from './baseline.ts';
import { type Answer, isAnswered, unknown } from './cluster/answers.ts';
import type { Answers } from './cluster/index.ts';
import type { Loss } from './losses.ts';
import { dependsOn, type Release } from './releases.ts';

/** Why tfauth interrupted Terraform. */
export interface Interruption {
  readonly losses: Loss[];
  /** How many changes Terraform had reported before the doubtful step. */
  readonly at: number;
  /** False on Windows, and when Terraform had ended already. */
  readonly wasSent: boolean;
}

/**
 * Asks the cluster as Terraform prints each step that could lose a release, and interrupts if one does.
 * Terraform is suspended during each question, as it would otherwise be on to the cluster before the answer came.
 */
export class ReleaseWatch {
  /** What was established about each release when its deletion ended. */
  readonly deletions = new Map<Release, Answer>();
  interruption: Interruption | undefined;
  readonly #asked = new Map<Release, Promise<Answers>>();
  readonly #unconfirmed = new Set<Release>();
  readonly #checks: Promise<void>[] = [];

  constructor(
    private readonly run: Run,
    private readonly output: AttemptOutput,
    private readonly baseline: () => Promise<Baseline | undefined>,
  ) {}

  progress({ address, action, stage }: Progress): void {
    const at = this.output.changes.length;
    // Terraform may print no end for the deletion of a deposed object, so the next step must stand for it.
    if (this.#unconfirmed.size > 0) this.#check((baseline) => this.#confirm(baseline));
    if (!isRelease(address)) return;
    if (action === 'refresh' && stage === 'started')
      this.#check((baseline) => this.#onRefresh(baseline, address));
    if (action === 'delete' && stage === 'started')
      this.#check((baseline) => this.#onDeleting(baseline, address, at));
    if (action === 'delete' && stage === 'completed')
      this.#check((baseline) => this.#onDeleted(baseline, address, at));
  }

  onPlanned(): void {
    this.whileSuspended(async () => {
      const { plan, dropped } = this.output;
      if (!(await this.baseline()) && !plan.isRemote && dropped.length > 0) this.#interrupt(0);
    });
    this.#check(async (baseline) => {
      const { releases } = baseline.snapshot;
      const current = releases.filter(({ object }) => !object.deposed);
      const dropped = current.filter(({ address }) => this.output.takesForGone(address));
      this.#stop((await baseline.judgePlan(dropped, true)).losses, 0);
      const doubted = current.filter(
        (release) => this.output.plan.deletes(release.address) && baseline.isDoubted(release),
      );
      await this.#stopOnFaults(baseline, doubted, 0);
    });
  }

  /** Runs any work while Terraform is suspended. */
  whileSuspended(work: () => Promise<unknown>): void {
    const resume = this.run.tool.relay.suspend();
    const report = (error: unknown) =>
      this.run.reporter.debug(`cannot check a release: ${error instanceof Error ? error.stack : error}`);
    this.#checks.push(
      work()
        .then(() => {}, report)
        .finally(resume),
    );
  }

  async settled(): Promise<void> {
    await Promise.all(this.#checks);
  }

  async #onRefresh(baseline: Baseline, address: string): Promise<void> {
    const doubted = releasesAt(address, baseline).filter(
      (release) => baseline.isDoubted(release) && baseline.clusters?.knowsHost(release),
    );
    await this.#stopOnFaults(baseline, doubted, 0);
  }

  async #onDeleting(baseline: Baseline, address: string, at: number): Promise<void> {
    const releases = releasesAt(address, baseline).filter((release) => !this.deletions.has(release));
    const answers = this.#stopOnFaults(baseline, releases, at - 1);
    for (const release of releases) {
      this.#asked.set(release, answers);
      if (releases.length > 1 || release.object.deposed) this.#unconfirmed.add(release);
    }
    await answers;
  }

  async #onDeleted(baseline: Baseline, address: string, at: number): Promise<void> {
    const [release, ...others] = releasesAt(address, baseline);
    if (!release || others.length > 0) return;
    const [atStart, atEnd] = await Promise.all([this.#asked.get(release), baseline.ask([release], 'never')]);
    const before = atStart?.get(release);
    let answer = before?.kind === 'gone' ? before : atEnd.get(release);
    if (!answer) return;
    // The provider had its way to the cluster if tfauth had one as the deletion began.
    const hadWay = isAnswered(before) && !before?.fault && !(await baseline.mayDeleteLate(release));
    const next = this.output.changes
      .slice(at)
      .find((each) => !isRelease(each.address) && dependsOn(release, each.address));
    if (!isAnswered(answer) && hadWay && next) answer = unknown(`this run has since changed ${next.address}`);
    this.deletions.set(release, answer);
    this.#stop((await baseline.judge(new Map([[release, answer]]))).losses, at);
  }

  /** A line does not say which object of an address it means, so one that still runs proves nothing until the end. */
  async #confirm(baseline: Baseline): Promise<void> {
    for (const [release, answer] of await baseline.ask([...this.#unconfirmed], 'never')) {
      if (answer.kind === 'gone') this.deletions.set(release, answer);
      const isStaying = !release.object.deposed && !this.output.plan.deletes(release.address);
      if (answer.kind !== 'running' || isStaying) this.#unconfirmed.delete(release);
    }
  }

  async #stopOnFaults(baseline: Baseline, releases: readonly Release[], at: number) {
    const answers = await baseline.ask(releases, 'never');
    this.#stop((await baseline.judge(new Map([...answers].filter(([, { fault }]) => fault)))).losses, at);
    return answers;
  }

  #stop(losses: readonly Loss[], at: number): void {
    if (losses.length === 0) return;
    const known = this.#interrupt(at).losses;
    known.push(...losses.filter((loss) => !known.some(({ release }) => release === loss.release)));
  }

  #interrupt(at: number): Interruption {
    this.interruption ??= { losses: [], at, wasSent: this.run.tool.relay.interruptCommand() };
    return this.interruption;
  }

  #check(check: (baseline: Baseline) => Promise<unknown>): void {
    this.whileSuspended(async () => {
      const baseline = await this.baseline();
      if (baseline) await check(baseline);
    });
  }
}

/** More than one where an address has deposed objects. */
function releasesAt(address: string, { snapshot }: Baseline): Release[] {
  return snapshot.releases.filter(
    (release) => comparableAddress(release.address) === comparableAddress(address),
  );
}
