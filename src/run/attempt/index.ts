import { flagsNamed, type Invocation, isOn, toCommandLine } from '../../terraform/command-line/arguments.ts';
import type { Run } from '../context.ts';
import { guardsReleases } from '../helm/providers.ts';
import type { Stage } from '../prepare/index.ts';
import { refreshAuth } from '../prepare/refresh.ts';
import { actsUnasked, continuing, hidesProgress } from '../retry/safety.ts';
import { type Alarm, haltAlarms } from './guard-errors.ts';
import { type Activity, isGrant } from './progress-log.ts';
import { type Attempt, runAttempt, withheldAttempt } from './spawn.ts';

export interface PhaseResult extends Attempt {
  readonly startedAt: number;
  /** False when tfauth saw that the command would damage state. */
  readonly hasRun: boolean;
  /** Why tfauth stopped the run, or doubts its success. Their diagnostics are among the errors. */
  readonly alarms: readonly Alarm[];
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

  const helm = guardsReleases(stage)
    ? await (await import('../helm/guard.ts')).guardReleases(run, stage)
    : undefined;
  const vetoes = (await helm?.prepare()) ?? [];
  const hasRun = vetoes.length === 0;
  const refreshed = hasRun && (await refreshAuth(run, stage, () => helm?.whyNotRefresh()));
  const invocation = refreshed ? continuing(run.folder, stage.invocation, startedAt) : stage.invocation;
  if (run.stopped.aborted) return undefined;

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
          helm?.progress(progress);
        },
        stdout: (chunk) => helm?.read(chunk),
      })
    : withheldAttempt();

  const losses = hasRun ? ((await helm?.finish(attempt)) ?? []) : vetoes;
  const halts = haltAlarms(run.keeper.contacts, run.settings.strict);
  // An interrupt of tfauth's makes errors that say less than its reason does.
  const errors = [...diagnosticsOf(losses), ...attempt.errors, ...diagnosticsOf(halts)];
  const alarms = [...halts, ...losses];
  return {
    ...attempt,
    errors,
    startedAt,
    hasRun,
    alarms,
    mayHaveGranted: hasGrantedAccess(),
  };
}

const diagnosticsOf = (alarms: readonly Alarm[]) => alarms.map(({ diagnostic }) => diagnostic);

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
  const watchesHelm = invocation.command !== 'import' && guardsReleases(stage);
  return isOn(invocation, 'json') || subject.plan !== undefined || replaces || mayRetryUnasked || watchesHelm;
}

function mayGrant({ invocation, subject }: Stage): boolean {
  const resources = (subject.sources?.modules ?? [])
    .flatMap(({ files }) => files)
    .flatMap(({ text }) => [...text.matchAll(/^\s*resource\s+"?([\w-]+)"?\s+"?([\w-]+)/gm)]);
  return invocation.command === 'apply' && resources.some(([, type, name]) => isGrant(`${type}.${name}`));
}
