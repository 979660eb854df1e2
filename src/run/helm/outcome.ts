import { messageOf, TfauthError } from '../../base/errors.ts';
import { displayPath } from '../../base/files/paths.ts';
import { shellCommand } from '../../base/shell.ts';
import { commandValues } from '../../diagnosis/evidence/command-values.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { copyEntries } from '../../terraform/state/entries.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import { hidesProgress } from '../invocation.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { comparableAddress, isRelease } from './addresses.ts';
import type { AttemptOutput } from './attempt-output.ts';
import type { Baseline } from './baseline.ts';
import { type Answer, unknown } from './cluster/answers.ts';
import { isCluster } from './cluster/host-sources.ts';
import { type Answers, clustersOf } from './cluster/index.ts';
import { type Loss, listed, lossErrors, named, warnOfUnreadState, warnOfUnverified } from './losses.ts';
import { dependsOn, missingFrom, type Release } from './releases.ts';
import { putBack } from './restore/put-back.ts';
import { writeRecoveryFile } from './restore/recovery-file.ts';
import type { Snapshot } from './snapshot.ts';
import type { ReleaseWatch } from './watch.ts';

/** What is known once Terraform has ended. */
export interface FinishedCommand {
  readonly run: Run;
  /** Its invocation reads the state that the command wrote. */
  readonly prepared: PreparedRun;
  /** Terraform could not save the state, and the file that it wrote instead is encrypted. The invocation is the user's. */
  readonly isSealed: boolean;
  readonly output: AttemptOutput;
  readonly baseline: Baseline;
  readonly watch: ReleaseWatch;
  /** Undefined when the state cannot be read any more. */
  readonly after: Snapshot | undefined;
  readonly errors: readonly Diagnostic[];
}

const INTERRUPTED = /interrupt|halted|cancel/i;

/** Puts back each release that has left the state unconfirmed, however that came about, and returns an error for each. */
export async function restoreLostReleases(finished: FinishedCommand): Promise<GuardError[]> {
  const { run, prepared, output, baseline, watch, after, errors } = finished;
  const { releases } = baseline.snapshot;
  baseline.atEnd = after && [...after.releases, ...leftAsFailed(releases, errors)];
  if (!after) warnOfUnreadState(run.reporter);
  const left = after
    ? missingFrom(after.releases, releases)
    : releases.filter((release) => watch.deletions.has(release) || output.takesForGone(release.address));
  const doubted = left.filter(
    (release) =>
      output.plan.of(release.address) !== 'forget' && watch.deletions.get(release)?.kind !== 'gone',
  );
  const { losses: found, unverified } = await baseline.judge(await finalAnswers(doubted, finished));
  warnOfUnverified(run.reporter, unverified);

  // A plan that ended in an error of its own lists only some releases, and the rest only seemed to be dropped.
  const hasPlanFailed =
    output.changes.length === 0 && errors.some(({ summary }) => !INTERRUPTED.test(summary));
  const stoppedFor = (watch.interruption?.losses ?? []).filter(({ fault }) => fault || !hasPlanFailed);
  const lost = found.map((loss) => ({
    ...loss,
    fault: stoppedFor.find(({ release }) => release === loss.release)?.fault ?? loss.fault,
  }));
  const others = stoppedFor.filter(({ release }) => !lost.some((loss) => loss.release === release));
  const losses = [...lost, ...others];
  if (losses.length === 0) return [];

  const kept = others.filter(({ release }) => !left.includes(release));
  const done = [
    ...whatWasDestroyed(finished, losses),
    ...(kept.length > 0 ? [`Still in the state: ${addressesOf(kept)}.`] : []),
    ...(lost.length > 0 ? await repair(lost, finished) : []),
  ];
  const headline = `helm could not read ${named(losses)}, and takes that to mean "gone".`;
  const current = losses.map((loss) => (left.includes(loss.release) ? atNewAddress(loss) : loss));
  return lossErrors(current, { headline, done }, commandValues(run, prepared.invocation));
}

/** helm keeps a release out of the state when its installation fails, although the cluster has it. */
function leftAsFailed(releases: readonly Release[], errors: readonly Diagnostic[]): Release[] {
  const failed = errors.flatMap(({ summary, address }) =>
    summary === 'Helm release error' && address ? comparableAddress(address) : [],
  );
  return releases.filter(({ address }) => failed.includes(comparableAddress(address)));
}

/** Asks with the connection from before the command. Unless that confirms "gone", asks again with today's values. */
async function finalAnswers(releases: readonly Release[], finished: FinishedCommand): Promise<Answers> {
  const { run, prepared, baseline, after } = finished;
  const first = await baseline.ask(releases, 'never');
  const open = releases.filter((release) => first.get(release)?.kind !== 'gone');
  const { configuration } = baseline.snapshot;
  const plan = prepared.loaded.plan && { ...prepared.loaded.plan, archive: undefined };
  const stageNow = { ...prepared, loaded: { ...prepared.loaded, plan } };
  const clustersNow = after && clustersOf(run, stageNow, { ...after, configuration }, () => !plan);
  const second = await baseline.ask(open, 'if-needed', clustersNow);
  return new Map(
    [...first].map(([release, answer]) => [release, weigh(release, answer, second.get(release), finished)]),
  );
}

/** The evidence on one release, from the strongest to the weakest. */
function weigh(
  release: Release,
  first: Answer,
  second: Answer | undefined,
  finished: FinishedCommand,
): Answer {
  const { prepared, output, baseline, watch } = finished;
  // Another cluster says nothing of this release, unless it has taken the old one's place.
  const isSameCluster = first.host === undefined || first.host === second?.host;
  if (first.kind === 'gone') return first;
  if (first.kind === 'running')
    return { ...first, fault: first.fault ?? (isSameCluster ? second?.fault : undefined) };
  if (second?.kind === 'running') return second;
  if (second?.kind === 'gone' && (isSameCluster || baseline.getsNewCluster(release))) return second;
  const answer = watch.deletions.get(release) ?? afterRemovedWay(release, finished) ?? first;
  // What tfauth could not evaluate before the run, it may have evaluated now.
  const mayHaveRemovedWay =
    hidesProgress(prepared.invocation) ||
    output.changes
      .slice(output.deletionOf(release.address))
      .some(({ action, address }) => action !== 'create' && dependsOn(release, address));
  const failsNow = first.kind === 'unknown' && second?.kind === 'failed' && second.host !== undefined;
  return answer.kind === 'unknown' && failsNow && !mayHaveRemovedWay ? second : answer;
}

/** For a release with no deletion to ask about in time: its cluster was replaced, or `-concise` hid the deletion. */
function afterRemovedWay(release: Release, finished: FinishedCommand): Answer | undefined {
  const { prepared, output, baseline, watch } = finished;
  if (watch.interruption) return undefined;
  const gone = destroyed(finished, 0);
  const clusters = baseline.getsNewCluster(release)
    ? baseline.sourcesOf(release)?.instances.filter(isCluster)
    : [];
  const cluster = clusters?.find((address) =>
    gone.map(comparableAddress).includes(comparableAddress(address)),
  );
  if (cluster) return { kind: 'unknown', why: `this run has destroyed ${cluster}`, isClusterDestroyed: true };
  const isHidden = hidesProgress(prepared.invocation) && output.plan.deletes(release.address);
  const way = isHidden
    ? gone.find((address) => !isRelease(address) && dependsOn(release, address))
    : undefined;
  return way === undefined
    ? undefined
    : unknown(`-concise hid its deletion, and this run has since destroyed ${way}`);
}

/** The deletions that ended after some of the changes. Under `-concise` only the state shows them. */
function destroyed({ prepared, output, baseline, after }: FinishedCommand, from: number): string[] {
  if (!hidesProgress(prepared.invocation) || !after) return output.deletions('completed', from);
  const kept = new Set(after.objects.map(({ address }) => address));
  return baseline.snapshot.objects
    .filter(
      ({ mode, address }) => mode === 'managed' && !kept.has(address) && output.plan.of(address) === 'delete',
    )
    .map(({ address }) => address);
}

function whatWasDestroyed(finished: FinishedCommand, losses: readonly Loss[]): string[] {
  const { output, watch } = finished;
  const { at = 0 } = watch.interruption ?? {};
  const doubted = losses.map(({ release }) => comparableAddress(release.address));
  const line = (label: string, addresses: readonly string[]) => {
    const others = [...new Set(addresses)].filter((address) => !doubted.includes(comparableAddress(address)));
    return others.length > 0 ? [`${label}: ${listed(others)}.`] : [];
  };
  const completed = output.deletions('completed');
  return [
    ...line(
      'Destroyed before that, in case one was the way to the cluster',
      output.deletions('completed', 0, at),
    ),
    ...(watch.interruption?.wasSent ? ['tfauth interrupted the run.'] : []),
    ...line('Destroyed meanwhile', destroyed(finished, at)),
    ...line(
      'Deletion begun and not finished',
      output.deletions('started').filter((each) => !completed.includes(each)),
    ),
  ];
}

async function repair(
  losses: readonly Loss[],
  { run, prepared, baseline, isSealed }: FinishedCommand,
): Promise<string[]> {
  const wanted = losses.map(({ release: { object, address } }) => ({
    address: object.address,
    deposed: object.deposed,
    to: address,
  }));
  const entries = copyEntries(baseline.snapshot.text, wanted);
  const location = { ...run, invocation: prepared.invocation, env: prepared.env };
  const addresses = addressesOf(losses);
  if (!entries) return [`tfauth cannot copy from this kind of state. Import ${addresses} again.`];
  try {
    // The backend may still have the release, but loses it when that file is pushed.
    if (isSealed) throw new TfauthError('errored.tfstate is encrypted');
    await putBack(location, entries);
    return [`Put back in the state: ${addresses}.`];
  } catch (error) {
    const failure = `tfauth cannot put ${addresses} back in the state: ${messageOf(error)}.`;
    try {
      const path = writeRecoveryFile(location, entries);
      const shown = run.unit === undefined ? displayPath(path, process.cwd()) : path;
      return [
        failure,
        `To do that, ${isSealed ? 'once you have pushed or discarded that file' : 'before any other run'}:`,
        `  ${shellCommand(['tfauth', 'restore', shown])}`,
      ];
    } catch (second) {
      return [failure, `Nor can it write a file (${messageOf(second)}). Import ${addresses} again.`];
    }
  }
}

function addressesOf(losses: readonly Loss[]): string {
  return listed(
    losses.map(({ release: { address, object } }) => (object.deposed ? `${address} (deposed)` : address)),
  );
}

/** A release is put back where the `moved` blocks take it. */
function atNewAddress(loss: Loss): Loss {
  const { release } = loss;
  return { ...loss, release: { ...release, object: { ...release.object, address: release.address } } };
}
