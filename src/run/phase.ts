import { flagsNamed, type Invocation, isOn, toCommandLine } from '../terraform/arguments.ts';
import { type Activity, isGrant } from './activity.ts';
import { type Alarm, haltAlarms } from './alarms.ts';
import { type Attempt, runAttempt, withheldAttempt } from './attempt.ts';
import type { Run } from './context.ts';
import type { ExposedRelease } from './helm-stakes.ts';
import { refreshAuth } from './refresh.ts';
import { actsUnasked, continuing, hidesProgress } from './rerun.ts';
import type { Stage } from './stage.ts';

export interface PhaseResult extends Attempt {
  readonly startedAt: number;
  /** False when tfauth saw that the command would damage state. */
  readonly hasRun: boolean;
  /** Why tfauth stopped the run, or doubts its success. Their diagnostics are among the errors. */
  readonly alarms: readonly Alarm[];
  /** The releases that helm 3 could have dropped from state on a dead token. */
  readonly exposedReleases: readonly ExposedRelease[];
  /** Whether the run gave somebody access to a cluster, or, unwatched, may have. */
  readonly mayHaveGranted: boolean;
}

/**
 * Refreshes the auth data sources if need be, then runs the user's command once. `typed` is its line as given.
 * Undefined when the user asked to stop before it began.
 */
export async function runPhase(
  run: Run,
  stage: Stage,
  activity: Activity,
  typed: readonly string[] | undefined,
): Promise<PhaseResult | undefined> {
  const { subject, shield, env } = stage;
  const startedAt = Date.now();
  const readsStdout = !process.stdout.isTTY || dependsOnProgress(stage);
  const seesProgress = readsStdout && !hidesProgress(stage.invocation);
  const hasGrantedAccess = () => (seesProgress ? activity.hasGrantedAccess : mayGrant(stage));
  const usesStoredTokens = subject.plan !== undefined || !isOn(stage.invocation, 'refresh', true);
  run.keeper.begin({ startedAt, blocks: shield.blocks, usesStoredTokens, hasGrantedAccess });

  const helm = await helmGuard(run, stage);
  const refreshed = await refreshAuth(run, stage, async () => (await helm?.endangersReleases()) ?? false);
  const invocation = refreshed ? continuing(run.folder, stage.invocation, startedAt) : stage.invocation;
  const watches = (await helm?.watch(invocation)) ?? [];
  if (run.stopped.aborted) return undefined;

  const vetoes = watches.flatMap((watch) => watch.veto() ?? []);
  const hasRun = vetoes.length === 0;
  const isAsTyped = typed && invocation === stage.invocation && !shield.planCopy;
  const line = isAsTyped ? { args: typed, env } : toCommandLine(withPlan(invocation, shield.planCopy), env);
  const attempt = hasRun
    ? await runAttempt(run, line, {
        stage,
        readsStdout,
        // `test` reports errors as it goes.
        holdsErrors: invocation.command !== 'test',
        isJson: isOn(invocation, 'json'),
        progress(progress) {
          activity.record(progress);
          for (const watch of watches) watch.progress(progress);
        },
        stdout(chunk) {
          for (const watch of watches) watch.read(chunk);
        },
      })
    : withheldAttempt();

  const alarms = [
    ...vetoes,
    ...haltAlarms(run.keeper.contacts, run.settings.strict),
    ...watches.flatMap((watch) => watch.finish() ?? []),
  ];
  const errors = [...attempt.errors, ...alarms.map(({ diagnostic }) => diagnostic)];
  const exposedReleases = helm?.releases ?? [];
  return {
    ...attempt,
    errors,
    startedAt,
    hasRun,
    alarms,
    exposedReleases,
    mayHaveGranted: hasGrantedAccess(),
  };
}

/** Undefined when helm 3 has nothing to lose. */
async function helmGuard(run: Run, stage: Stage) {
  const blocks = exposedHelmBlocks(stage);
  if (blocks.length === 0) return undefined;
  const { releasesOf, endangersReleases, watchHelm } = await import('./helm-stakes.ts');
  const releases = await releasesOf(run, stage, blocks);
  if (releases.length === 0) return undefined;
  return {
    releases,
    endangersReleases: () => endangersReleases(run, stage, releases),
    // An import refreshes nothing but its own object.
    watch: (invocation: Invocation) =>
      invocation.command === 'import' ? [] : watchHelm(run, { ...stage, invocation }, releases),
  };
}

function exposedHelmBlocks(stage: Stage) {
  if (stage.invocation.command === 'test') return [];
  return exposedBlocks(stage).filter(({ dialect }) => dialect?.losesResources);
}

function exposedBlocks({ shield }: Stage) {
  return shield.protections
    .filter(({ kind }) => kind === 'retry' || kind === 'none')
    .map(({ block }) => block);
}

function withPlan(invocation: Invocation, copy: string | undefined): Invocation {
  return copy ? { ...invocation, operands: [copy, ...invocation.operands.slice(1)] } : invocation;
}

/** Under `-json` the errors are on stdout. For the rest, what was done decides what may be done next. */
function dependsOnProgress(stage: Stage): boolean {
  const { invocation, subject, shield } = stage;
  const replaces = invocation.command === 'apply' && flagsNamed(invocation, 'replace').length > 0;
  const mayRetryUnasked = actsUnasked(invocation) && (shield.isOverriding || exposedBlocks(stage).length > 0);
  const watchesHelm = invocation.command !== 'import' && exposedHelmBlocks(stage).length > 0;
  return isOn(invocation, 'json') || subject.plan !== undefined || replaces || mayRetryUnasked || watchesHelm;
}

function mayGrant({ invocation, subject }: Stage): boolean {
  const resources = (subject.sources?.modules ?? [])
    .flatMap(({ files }) => files)
    .flatMap(({ text }) => [...text.matchAll(/^\s*resource\s+"?([\w-]+)"?\s+"?([\w-]+)/gm)]);
  return invocation.command === 'apply' && resources.some(([, type, name]) => isGrant(`${type}.${name}`));
}
