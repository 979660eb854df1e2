import { resolve } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { PrivateFolder } from '../base/private-folder.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Settings } from '../base/settings.ts';
import type { Finding } from '../diagnosis/findings.ts';
import { Keeper } from '../live/keeper.ts';
import { clearLeftovers } from '../live/leases.ts';
import type { TokenPool } from '../live/minter.ts';
import { type Invocation, parseInvocation } from '../terraform/arguments.ts';
import type { SignalRelay } from '../terraform/signals.ts';
import { Tool } from '../terraform/tool.ts';
import { Activity } from './activity.ts';
import type { Run } from './context.ts';
import type { Inspection } from './inspect.ts';
import { blamesOverride, judge } from './judge.ts';
import { passThrough } from './pass-through.ts';
import { type PhaseResult, runPhase } from './phase.ts';
import type { NextStep, Recovery } from './recovery.ts';
import { actsUnasked, fingerprint } from './rerun.ts';
import { unprotected } from './shield.ts';
import { type Stage, setStage } from './stage.ts';

export interface GuardedCommand {
  readonly binary: string;
  readonly args: readonly string[];
  readonly env: Environment;
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly relay: SignalRelay;
  readonly pool?: TokenPool | undefined;
  /** Takes the text of errors that a retry follows, which otherwise goes to stderr. */
  readonly onRetriedErrors?: ((text: Buffer) => void) | undefined;
}

export interface RunResult {
  readonly exitCode: number;
  readonly attempts: number;
  readonly renewals: number;
  readonly findings: readonly Finding[];
  /** Who tokens were minted as. It may have to ask the cloud. */
  principals(): Promise<string[]>;
}

/** One guarded command: prepare, spawn, judge, retry, clean up. */
export async function runGuarded(command: GuardedCommand): Promise<RunResult> {
  const { binary, args, env, settings, reporter, relay, pool } = command;
  const keeper = new Keeper({ settings, reporter, pool });
  const account = { attempts: 0, findings: [] as readonly Finding[] };
  const invocation = parseInvocation(args, env);
  let exitCode: number;
  if (invocation) {
    const [tool, folder] = [new Tool(binary, relay, env), resolve(invocation.chdir ?? '.')];
    const scratch = new PrivateFolder();
    await clearLeftovers(folder, env);
    const run = { tool, folder, env, settings, reporter, keeper, scratch, stopped: relay.stopped };
    exitCode = await attemptUntilDone(run, invocation, command, account).finally(scratch.remove);
  } else {
    account.attempts++;
    exitCode = await passThrough(command);
  }
  return { ...account, exitCode, renewals: keeper.renewals, principals: () => keeper.principals() };
}

async function attemptUntilDone(
  run: Run,
  first: Invocation,
  { args, onRetriedErrors }: GuardedCommand,
  account: { attempts: number; findings: readonly Finding[] },
): Promise<number> {
  const activity = new Activity();
  let invocation = first;
  let inputs: string | undefined;
  let recovery: Recovery | undefined;
  let withoutOverride: string | undefined;
  for (;;) {
    const stage = await setStage(run, invocation, withoutOverride);
    inputs ??= actsUnasked(first) ? fingerprint(run, first, stage.subject.sources) : '';
    const result = await runPhase(run, stage, activity, invocation === first ? args : undefined).finally(
      stage.close,
    );
    if (!result) return 1;
    account.attempts++;
    const verdict = judge(result, {
      wasSignalled: run.stopped.aborted,
      isOverriding: stage.shield.isOverriding && !activity.hasChanged,
      hasHalted: result.alarms.length > 0,
    });
    try {
      if (verdict === 'succeeded') return result.exitCode;
      if (verdict === 'override-rejected') {
        result.stderr.take();
        withoutOverride = `Terraform rejected the override (${result.errors.find(blamesOverride)?.summary})`;
        unprotected(run, withoutOverride);
        continue;
      }
      if (!onRetriedErrors || verdict !== 'unauthorized') await result.stderr.release();
      const inspect = inspector(run, stage, result);
      let step: NextStep = { stop: undefined };
      if (verdict === 'unauthorized') {
        recovery ??= new (await import('./recovery.ts')).Recovery(run, activity, inputs);
        step = await recovery.next(stage, result, inspect);
      }
      if ('invocation' in step && !run.stopped.aborted) {
        onRetriedErrors?.(result.stderr.take());
        run.reporter.note(step.note);
        invocation = step.invocation;
        continue;
      }
      await result.stderr.release();
      if ('stop' in step && step.stop) run.reporter.error(step.stop);
      for (const alarm of result.alarms) run.reporter.error(alarm);
      account.findings = await (await import('./post-mortem.ts')).explainFailure(run, stage, result, inspect);
      return result.alarms.length > 0 ? 1 : result.exitCode;
    } finally {
      await result.stderr.release();
    }
  }
}

/** Both the retry and the diagnosis ask, and Terraform is slow to answer. */
function inspector(run: Run, stage: Stage, { errors, startedAt }: PhaseResult): () => Promise<Inspection[]> {
  let inspections: Promise<Inspection[]> | undefined;
  return () => {
    inspections ??= import('./evidence.ts').then(({ inspectFailure }) =>
      inspectFailure(run, stage, errors, startedAt),
    );
    return inspections;
  };
}
