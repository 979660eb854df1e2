import { flagsNamed, type Invocation, isOn, toCommandLine } from '../terraform/arguments.ts';
import type { Activity } from './activity.ts';
import { isGrant } from './activity.ts';
import { type Attempt, runAttempt } from './attempt.ts';
import type { Run } from './context.ts';
import type { HelmWatch } from './helm-watch.ts';
import { refreshAuth } from './refresh.ts';
import { continuing } from './rerun.ts';
import type { Stage } from './stage.ts';
import { haltMessages } from './stranded.ts';

export interface PhaseResult extends Attempt {
  readonly startedAt: number;
  /** Whether `activity` saw this attempt. */
  readonly wasWatched: boolean;
  /** Why tfauth stopped the run, or doubts its success. */
  readonly alarms: readonly string[];
  /** Whether the run gave somebody access to a cluster, or, unwatched, may have. */
  readonly mayHaveGranted: boolean;
}

/** Refreshes the auth data sources if need be, then runs the user's command once. `typed` is its line as given. */
export async function runPhase(
  run: Run,
  stage: Stage,
  activity: Activity,
  typed: readonly string[] | undefined,
): Promise<PhaseResult | undefined> {
  const { subject, shield, env } = stage;
  const startedAt = Date.now();
  const exposed = shield.protections.filter(({ kind, block }) => {
    return (kind === 'retry' || kind === 'none') && block.dialect?.losesResources;
  });
  const watchesHelm = exposed.length > 0 && !['import', 'test'].includes(stage.invocation.command);
  const readsStdout = !process.stdout.isTTY || watchesHelm || dependsOnProgress(stage);
  const hasGrantedAccess = () => (readsStdout ? activity.hasGrantedAccess : mayGrant(stage));
  const usesStoredTokens = subject.plan !== undefined || !isOn(stage.invocation, 'refresh', true);
  run.keeper.begin({ startedAt, blocks: shield.blocks, usesStoredTokens, hasGrantedAccess });

  const refreshed = await refreshAuth(run, stage.invocation, subject, shield.protections, env);
  let invocation: Invocation = refreshed ? continuing(run, stage.invocation, startedAt) : stage.invocation;
  const watches: HelmWatch[] = [];
  for (const { block } of watchesHelm ? exposed : []) {
    const watch = await (await import('./helm-watch.ts')).watchHelm(run, { ...stage, invocation }, block);
    if (watch) watches.push(watch);
  }
  if (run.stopped.aborted) return undefined;

  if (shield.planCopy)
    invocation = { ...invocation, operands: [shield.planCopy, ...invocation.operands.slice(1)] };
  const line =
    typed && invocation === stage.invocation ? { args: typed, env } : toCommandLine(invocation, env);
  const attempt = await runAttempt(run, line, {
    readsStdout,
    // `test` reports errors as it goes.
    holdsErrors: invocation.command !== 'test',
    progress(progress) {
      activity.record(progress);
      for (const watch of watches) watch.progress(progress);
    },
  });
  const alarms = [
    ...haltMessages(run.keeper.contacts, run.settings.strict),
    ...watches.flatMap((watch) => watch.finish() ?? []),
  ];
  return { ...attempt, startedAt, wasWatched: readsStdout, alarms, mayHaveGranted: hasGrantedAccess() };
}

/** Under `-json` the errors are on stdout; the others must not be carried out twice. */
function dependsOnProgress({ invocation, subject }: Stage): boolean {
  const replaces = invocation.command === 'apply' && flagsNamed(invocation, 'replace').length > 0;
  return isOn(invocation, 'json') || subject.plan !== undefined || replaces;
}

function mayGrant({ invocation, subject }: Stage): boolean {
  const resources = (subject.sources?.modules ?? [])
    .flatMap(({ files }) => files)
    .flatMap(({ text }) => [...text.matchAll(/^\s*resource\s+"?([\w-]+)"?\s+"?([\w-]+)/gm)]);
  return invocation.command === 'apply' && resources.some(([, type, name]) => isGrant(`${type}.${name}`));
}
