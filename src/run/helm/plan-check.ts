import { realpathSync, rmSync } from 'node:fs';
import { commandValues } from '../../diagnosis/evidence/command-values.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { comparableAddress } from './addresses.ts';
import type { AttemptOutput } from './attempt-output.ts';
import { Baseline } from './baseline.ts';
import { clustersOf } from './cluster/index.ts';
import { lossErrors, named, unreadStateErrors, warnOfUnreadState, warnOfUnverified } from './losses.ts';
import { planFileOf } from './plan-file.ts';
import { snapshotReader } from './snapshot.ts';

/** Fails a `plan` that takes a release to be gone only because helm could not read it. */
export async function checkPlan(
  run: Run,
  prepared: PreparedRun,
  output: AttemptOutput,
  droppedInFile: readonly string[],
): Promise<GuardError[]> {
  const { invocation } = prepared;
  const snapshot = await snapshotReader(run, prepared)(invocation);
  if (!snapshot) {
    const shown = output.plan.isRemote ? [] : output.dropped.length > 0 ? output.dropped : droppedInFile;
    if (shown.length > 0) return unreadStateErrors(shown, discardPlan(run, prepared));
    warnOfUnreadState(run.reporter);
    return [];
  }
  const dropped = snapshot.releases.filter(
    ({ address, object }) =>
      !object.deposed && (output.takesForGone(address) || droppedInFile.includes(comparableAddress(address))),
  );
  const baseline = new Baseline(
    snapshot,
    clustersOf(run, prepared, snapshot, () => true),
    output,
  );
  const { losses, unverified } = await baseline.judgePlan(dropped, false);
  warnOfUnverified(run.reporter, unverified);
  if (losses.length === 0) return [];

  const headline = `this plan is wrong: helm could not read ${named(losses)}, and took that to mean "gone".`;
  return lossErrors(losses, { headline, done: [discardPlan(run, prepared)] }, commandValues(run, invocation));
}

/** Removes the plan file, and says so. */
function discardPlan(run: Run, prepared: PreparedRun): string {
  const path = planFileOf(run, prepared);
  if (path) rmSync(realpathSync(path));
  return `The state is unchanged${path ? ', and the plan is not saved' : ''}.`;
}
