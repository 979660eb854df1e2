import { realpathSync, rmSync, statSync } from 'node:fs';
import { destroys } from '../../terraform/command-line/arguments.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import { showSavedPlan } from '../../terraform/plan/saved-plan.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import { PlannedActions } from '../helm/planned-actions.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { isClusterAddress } from './clusters.ts';
import { DeferralWatch } from './deferral-watch.ts';
import { declaresCluster } from './needs-guard.ts';
import type { DoomedReplacement, ReplacementCheck } from './replacement.ts';
import type { StoredHosts } from './stored-hosts.ts';

export interface HostVerdict {
  readonly errors: readonly GuardError[];
  /** The attempt lacked a host, and should be run again with these. */
  readonly storedHosts?: StoredHosts | undefined;
}

/** Watches one attempt for a host that its plan does not know, and for a cluster that it replaces. */
export class HostGuard {
  readonly #plan = new PlannedActions();
  readonly #deferrals: DeferralWatch | undefined;
  #doomed: Promise<{ check: ReplacementCheck; doomed: DoomedReplacement } | undefined> | undefined;
  readonly #readsPlan: boolean;
  #hasBegun = false;
  #hasChanged = false;
  #wasInterrupted = false;

  constructor(
    private readonly run: Run,
    private readonly prepared: PreparedRun,
    private readonly configuration: Configuration,
    /** What this attempt plans with. */
    private readonly storedHosts: StoredHosts | undefined,
  ) {
    this.#readsPlan =
      !prepared.loaded.plan && (storedHosts !== undefined || declaresCluster('resource', prepared));
    if (!storedHosts && !prepared.loaded.plan)
      this.#deferrals = new DeferralWatch(run, prepared, configuration);
  }

  /** Whether Terraform is on its way to a first change, which the output may yet show to be wrong. */
  get mayHaveToStop(): boolean {
    const { invocation, loaded } = this.prepared;
    return invocation.command !== 'plan' && !loaded.plan && !this.#hasChanged;
  }

  /** Why a saved plan must not be applied. */
  async prepare(): Promise<GuardError[]> {
    const { plan } = this.prepared.loaded;
    if (!plan?.archive) return [];
    const { replacedAddresses } = await import('../../terraform/plan/archive.ts');
    if (!replacedAddresses(plan.archive).some(isClusterAddress)) return [];
    const shown = await showSavedPlan(this.run.tool, this.prepared.invocation, plan);
    if (shown) this.#plan.readSaved(shown);
    const { check, doomed } = (await this.#checkReplacements()) ?? {};
    return check && doomed ? [await check.explain(doomed, 'Nothing was run.')] : [];
  }

  /** Takes Terraform's stdout. */
  read(chunk: Buffer): void {
    if (this.#plan.isComplete || !this.#readsPlan) return;
    this.#plan.read(chunk);
    if (!this.#plan.isComplete) return;
    const { invocation } = this.prepared;
    // A destroy never reads what its refresh has deferred, and so would be left with no host at all.
    if (invocation.command === 'apply' && !destroys(invocation)) this.storedHosts?.withdraw();
    if (this.#replaced().length === 0) return;
    const { relay } = this.run.tool;
    const resume = relay.suspend();
    this.#doomed = this.#checkReplacements()
      .then((found) => {
        if (found && invocation.command !== 'plan') this.#wasInterrupted = relay.interruptCommand();
        return found;
      })
      .finally(resume);
  }

  /** Gives a promise when the output must wait. If that gives true, the attempt has been ended and its output is void. */
  progress(progress: Progress): Promise<boolean> | undefined {
    if (!this.#hasBegun && this.#readsPlan && this.prepared.invocation.command === 'apply')
      this.run.tool.relay.locateCommand();
    this.#hasBegun = true;
    // Once interrupted, Terraform still announces the next step, and then halts before it.
    const isHalted = this.#wasInterrupted && progress.stage === 'started';
    this.#hasChanged ||= !isHalted && !['read', 'refresh'].includes(progress.action);
    return this.#deferrals?.progress(progress);
  }

  async finish(errors: readonly Diagnostic[], hasDoubts: boolean): Promise<HostVerdict> {
    const { check, doomed } = (await this.#doomed) ?? {};
    if (!check || !doomed)
      return { errors: [], storedHosts: await this.#deferrals?.finish(errors, hasDoubts) };
    // The plan itself is as Terraform alone would make it, unless it was made with the old cluster's host.
    if (this.prepared.invocation.command === 'plan' && !this.storedHosts) {
      this.run.reporter.warn((await check.explain(doomed, 'Do not apply it.')).message);
      return { errors: [] };
    }
    const written = this.prepared.overrides.writtenPlan?.path;
    if (written && statSync(written, { throwIfNoEntry: false })?.isFile()) rmSync(realpathSync(written));
    const stopped = this.#hasChanged
      ? 'tfauth interrupted the run, but Terraform had begun to apply it.'
      : 'Nothing was changed.';
    return { errors: [await check.explain(doomed, stopped)] };
  }

  #replaced(): string[] {
    return this.#plan.addresses('replace').filter(isClusterAddress);
  }

  /** Never rejects. A replacement that can go ahead gets its one line here. */
  async #checkReplacements() {
    const { run, prepared, configuration } = this;
    try {
      const check = new (await import('./replacement.ts')).ReplacementCheck(
        run,
        prepared,
        configuration,
        this.#plan,
      );
      const doomed = await check.findDoomed(this.storedHosts);
      if (doomed) return { check, doomed };
    } catch (error) {
      run.reporter.debug(`cannot check the replacement: ${error instanceof Error ? error.stack : error}`);
    }
    run.reporter.note(
      `this plan replaces ${this.#replaced().join(', ')}, and everything in it will be lost; the next apply creates what is then missing`,
    );
    return undefined;
  }
}
