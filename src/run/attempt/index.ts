import { grantKindOf } from '../../diagnosis/history.ts';
import { flagsNamed, type Invocation, isOn, toCommandLine } from '../../terraform/command-line/arguments.ts';
import type { Run } from '../context.ts';
import { grantWait } from '../grant-wait.ts';
import type { GuardError } from '../guard-error.ts';
import { needsReleaseGuard } from '../helm/needs-guard.ts';
import { mayReplaceQuietly, needsHostGuard } from '../host/needs-guard.ts';
import type { StoredHosts } from '../host/stored-hosts.ts';
import { hidesProgress, isAutoApproved, withWrittenState } from '../invocation.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { refreshAuth } from '../prepare/refresh.ts';
import { killedProviderErrors } from './killed-providers.ts';
import { preloadFor } from './preload.ts';
import type { ProgressLog } from './progress-log.ts';
import { notSpawned, type SpawnResult, spawnTerraform } from './spawn.ts';

export interface AttemptResult extends SpawnResult {
  readonly startedAt: number;
  /** False when tfauth saw that the command would damage state. */
  readonly hasRun: boolean;
  /** Why tfauth stopped the run, or doubts its success. Their diagnostics are among the errors. */
  readonly guardErrors: readonly GuardError[];
  /** Whether the run gave somebody access to a cluster, or may have if tfauth could not read its progress. */
  readonly mayHaveGranted: boolean;
  /** What Terraform said that it did. Undefined when tfauth could not read that. */
  readonly progress: ProgressLog | undefined;
  /** The attempt lacked a host and changed nothing. It should be run again with these. */
  readonly storedHosts?: StoredHosts | undefined;
}

export interface AttemptOptions {
  /** The arguments as the user typed them, for as long as tfauth has changed nothing. */
  readonly typed?: readonly string[] | undefined;
  /** What the providers plan with, in place of hosts that are deferred. */
  readonly storedHosts?: StoredHosts | undefined;
}

/**
 * Refreshes the auth data sources if need be, then runs the user's command once. Returns undefined when the user
 * asked to stop before it began.
 */
export async function runAttempt(
  run: Run,
  prepared: PreparedRun,
  progressLog: ProgressLog,
  { typed, storedHosts }: AttemptOptions,
): Promise<AttemptResult | undefined> {
  const { loaded, overrides, env } = prepared;
  const startedAt = Date.now();
  const readsStdout = !process.stdout.isTTY || storedHosts !== undefined || needsStdout(prepared);
  const seesProgress = readsStdout && !hidesProgress(prepared.invocation);
  const hasGrantedAccess = () => (seesProgress ? progressLog.hasGrantedAccess : mayGrant(prepared));
  const usesStoredTokens = loaded.plan !== undefined || !isOn(prepared.invocation, 'refresh', true);
  const progress = seesProgress ? progressLog : undefined;
  run.broker.begin({
    startedAt,
    blocks: overrides.blocks,
    usesStoredTokens,
    grants: {
      waitFor: (cloud, who) =>
        hasGrantedAccess() ? grantWait(progress?.history.granted, { status: 401, cloud, who }) : undefined,
      stopped: run.stopped,
    },
  });

  const helm = needsReleaseGuard(prepared)
    ? await (await import('../helm/guard.ts')).guardReleases(run, prepared)
    : undefined;
  const hosts =
    loaded.configuration && needsHostGuard(prepared)
      ? new (await import('../host/guard.ts')).HostGuard(run, prepared, loaded.configuration, storedHosts)
      : undefined;
  const doomed = (await hosts?.prepare()) ?? [];
  const objections = doomed.length > 0 ? doomed : ((await helm?.prepare()) ?? []);
  const hasRun = objections.length === 0;
  const refreshed = hasRun && (await refreshAuth(run, prepared, () => helm?.whyNotRefresh()));
  const invocation = refreshed
    ? withWrittenState(run.folder, prepared.invocation, startedAt)
    : prepared.invocation;
  if (run.stopped.aborted) return undefined;

  const isAsTyped = typed && invocation === prepared.invocation && !overrides.planCopy;
  const line = isAsTyped
    ? { args: typed, env }
    : toCommandLine(withPlan(invocation, overrides.planCopy), env);
  preloadFor(overrides.blocks.values());
  const spawned = hasRun
    ? await spawnTerraform(run, line, {
        prepared,
        readsStdout,
        // `test` reports errors as it goes.
        holdsErrors: invocation.command !== 'test',
        isJson: isOn(invocation, 'json'),
        progress(step) {
          progressLog.record(step);
          helm?.progress(step);
          return hosts?.progress(step);
        },
        mustKeepUp: () => [hosts, helm].some((guard) => guard?.mayHaveToStop),
        stdout(chunk) {
          hosts?.read(chunk);
          helm?.read(chunk);
        },
      })
    : notSpawned();

  const helmErrors = hasRun ? ((await helm?.finish(spawned)) ?? []) : objections;
  const killed = killedProviderErrors(run.broker.sessions, run.settings.strict);
  // The helm guard's errors come first: they say more than those that Terraform prints once it is interrupted.
  const errors = [...diagnosticsOf(helmErrors), ...spawned.errors, ...diagnosticsOf(killed)];
  const verdict = hasRun ? await hosts?.finish(errors, helmErrors.length > 0) : undefined;
  const hostErrors = verdict?.errors ?? [];
  const guardErrors = [...killed, ...helmErrors, ...hostErrors];
  return {
    ...spawned,
    errors: [...diagnosticsOf(hostErrors), ...errors],
    storedHosts: verdict?.storedHosts,
    startedAt,
    hasRun,
    guardErrors,
    mayHaveGranted: hasGrantedAccess(),
    progress,
  };
}

const diagnosticsOf = (guardErrors: readonly GuardError[]) => guardErrors.map(({ diagnostic }) => diagnostic);

function unprotectedBlocks({ overrides }: PreparedRun) {
  return overrides.protections
    .filter(({ kind }) => kind === 'retry' || kind === 'none')
    .map(({ block }) => block);
}

function withPlan(invocation: Invocation, copy: string | undefined): Invocation {
  return copy ? { ...invocation, operands: [copy, ...invocation.operands.slice(1)] } : invocation;
}

/** Whether tfauth needs stdout: for the errors under `-json`, or to know what the command has changed. */
function needsStdout(prepared: PreparedRun): boolean {
  const { invocation, loaded, overrides } = prepared;
  const replaces = invocation.command === 'apply' && flagsNamed(invocation, 'replace').length > 0;
  const mayRetryWithoutPrompt =
    isAutoApproved(invocation) && (overrides.isOverriding || unprotectedBlocks(prepared).length > 0);
  const watchesHelm = invocation.command !== 'import' && needsReleaseGuard(prepared);
  const watchesHosts =
    needsHostGuard(prepared) && (isAutoApproved(invocation) || mayReplaceQuietly(prepared));
  const changesAccess =
    ['apply', 'destroy'].includes(invocation.command) &&
    overrides.protections.length > 0 &&
    grantKindsIn(prepared).some((kind) => kind !== 'cluster');
  return (
    changesAccess ||
    watchesHosts ||
    isOn(invocation, 'json') ||
    loaded.plan !== undefined ||
    replaces ||
    mayRetryWithoutPrompt ||
    watchesHelm
  );
}

function mayGrant(prepared: PreparedRun): boolean {
  return prepared.invocation.command === 'apply' && grantKindsIn(prepared).length > 0;
}

function grantKindsIn({ loaded }: PreparedRun) {
  const resources = (loaded.sources?.modules ?? [])
    .flatMap(({ files }) => files)
    .flatMap(({ text }) => [...text.matchAll(/^\s*resource\s+"?([\w-]+)"?\s+"?([\w-]+)/gm)]);
  return resources.flatMap(([, type, name]) => grantKindOf(`${type}.${name}`) ?? []);
}
