import { realpathSync, rmSync } from 'node:fs';
import { commandValues } from '../../diagnosis/evidence/command-values.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { instanceOf } from './addresses.ts';
import type { RunRecord } from './attempt-output.ts';
import { Baseline } from './baseline.ts';
import { clustersOf } from './cluster/index.ts';
import { lossErrors, named, warnOfUnasked, warnOfUnreadState } from './losses.ts';
import { planFileOf } from './plan-file.ts';
import { snapshotReader } from './snapshot.ts';

/** Fails a `plan` that takes a release to be gone only because helm could not read it. */
export async function checkPlan(
  run: Run,
  prepared: PreparedRun,
  record: RunRecord,
  droppedInFile: readonly string[],
): Promise<GuardError[]> {
  const { invocation } = prepared;
  const snapshot = await snapshotReader(run, prepared)(invocation);
  if (!snapshot) {
    warnOfUnreadState(run.reporter);
    return [];
  }
  const dropped = snapshot.releases.filter(
    ({ address, object }) =>
      !object.deposed && (record.takesForGone(address) || droppedInFile.includes(instanceOf(address))),
  );
  const baseline = new Baseline(
    snapshot,
    clustersOf(run, prepared, snapshot, () => true),
    record,
  );
  const { losses, unasked } = await baseline.judgePlan(dropped, false);
  warnOfUnasked(run.reporter, unasked);
  if (losses.length === 0) return [];

  const path = planFileOf(run, prepared);
  if (path) rmSync(realpathSync(path));
  const headline = `this plan is wrong: helm could not read ${named(losses)}, and took that to mean "gone".`;
  const done = [`The state is unchanged${path ? ', and the plan is not saved' : ''}.`];
  return lossErrors(losses, { headline, done }, commandValues(run, invocation));
}
