import type { Progress } from '../../diagnosis/diagnostic.ts';
import type { Run } from '../context.ts';
import { instanceOf, isRelease } from './addresses.ts';
import { type Answer, isAnswered, unknown } from './answers.ts';
import type { Baseline } from './baseline.ts';
import type { Loss } from './messages.ts';
import type { Release } from './releases.ts';
import type { RunRecord } from './run-record.ts';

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
  readonly #asked = new Map<Release, Promise<Answer | undefined>>();
  readonly #checks: Promise<void>[] = [];

  constructor(
    private readonly run: Run,
    private readonly record: RunRecord,
    private readonly baseline: () => Promise<Baseline | undefined>,
  ) {}

  progress({ address, action, stage }: Progress): void {
    if (!isRelease(address)) return;
    const at = this.record.changes.length;
    if (action === 'refresh' && stage === 'started')
      this.#check((baseline) => this.#onRefresh(baseline, address));
    if (action === 'delete')
      this.#check((baseline) =>
        stage === 'started'
          ? this.#onDeleting(baseline, address, at)
          : this.#onDeleted(baseline, address, at),
      );
  }

  onPlanned(): void {
    this.#check(async (baseline) => {
      const { releases } = baseline.snapshot;
      const current = releases.filter(({ object }) => !object.deposed);
      const dropped = current.filter(({ address }) => this.record.takesForGone(address));
      this.#stop((await baseline.judgePlan(dropped, true)).losses, 0);
      const isDeleted = ({ address }: Release) =>
        ['delete', 'replace'].includes(this.record.plan.of(address) ?? '');
      const doubted = current.filter((release) => isDeleted(release) && baseline.isDoubted(release));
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
    const release = soleReleaseAt(address, baseline);
    if (release && baseline.isDoubted(release)) await this.#stopOnFaults(baseline, [release], 0);
  }

  async #onDeleting(baseline: Baseline, address: string, at: number): Promise<void> {
    const release = soleReleaseAt(address, baseline);
    if (!release) return;
    const answer = this.#stopOnFaults(baseline, [release], at - 1).then((answers) => answers.get(release));
    this.#asked.set(release, answer);
    await answer;
  }

  async #onDeleted(baseline: Baseline, address: string, at: number): Promise<void> {
    const release = soleReleaseAt(address, baseline);
    if (!release) return;
    const [before, answers] = await Promise.all([this.#asked.get(release), baseline.ask([release], 'never')]);
    let answer = before?.kind === 'gone' ? before : answers.get(release);
    if (!answer) return;
    // The provider had its way to the cluster if tfauth had one as the deletion began.
    const hadWay = isAnswered(before) && !before?.fault && !baseline.hasProvisioner(release);
    const next = this.record.changes
      .slice(at)
      .find((each) => each.stage === 'started' && !isRelease(each.address));
    if (!isAnswered(answer) && hadWay && next) answer = unknown(`this run has since changed ${next.address}`);
    this.deletions.set(release, answer);
    this.#stop(baseline.judge(new Map([[release, answer]])).losses, at);
  }

  async #stopOnFaults(baseline: Baseline, releases: readonly Release[], at: number) {
    const answers = await baseline.ask(releases, 'never');
    this.#stop(baseline.judge(new Map([...answers].filter(([, { fault }]) => fault))).losses, at);
    return answers;
  }

  #stop(losses: readonly Loss[], at: number): void {
    if (losses.length === 0) return;
    this.interruption ??= { losses: [], at, wasSent: this.run.tool.relay.interruptCommand() };
    const known = this.interruption.losses;
    known.push(...losses.filter((loss) => !known.some(({ release }) => release === loss.release)));
  }

  #check(check: (baseline: Baseline) => Promise<unknown>): void {
    this.whileSuspended(async () => {
      const baseline = await this.baseline();
      if (baseline) await check(baseline);
    });
  }
}

/** Beside a deposed object, the line does not say which of them is meant, and only the state afterwards will. */
function soleReleaseAt(address: string, { snapshot }: Baseline): Release | undefined {
  const [release, ...others] = snapshot.releases.filter(
    (each) => instanceOf(each.address) === instanceOf(address),
  );
  return others.length === 0 ? release : undefined;
}
