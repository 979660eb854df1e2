import type { Environment } from '../base/environment.ts';
import { workingFolder } from '../base/files/paths.ts';
import { TempFolder } from '../base/files/temp-folder.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Rescue } from '../base/rescue.ts';
import type { Settings } from '../base/settings/index.ts';
import { Broker } from '../live/broker/broker.ts';
import type { TokenPool } from '../live/broker/minter.ts';
import { clearLeftovers } from '../live/override/leftovers.ts';
import { parseInvocation } from '../terraform/command-line/arguments.ts';
import { singleUseFile } from '../terraform/command-line/named-files.ts';
import type { SignalRelay } from '../terraform/process/signals.ts';
import { Tool } from '../terraform/process/tool.ts';
import { AttemptLoop, type LoopResult } from './attempt-loop.ts';
import type { Run } from './context.ts';
import { passThrough } from './pass-through.ts';

export interface GuardedCommand {
  readonly binary: string;
  readonly args: readonly string[];
  readonly env: Environment;
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly relay: SignalRelay;
  readonly pool?: TokenPool | undefined;
  readonly unit?: Run['unit'];
  readonly defersFindings?: Run['defersFindings'];
  /** Takes the text of errors that a retry follows, which otherwise goes to stderr. */
  readonly onRetriedErrors?: ((text: Buffer) => void) | undefined;
}

export interface RunResult extends LoopResult {
  readonly renewals: number;
  readonly rescues: readonly Rescue[];
  /** Who tokens were minted as. It may have to ask the cloud. */
  principals(): Promise<string[]>;
}

/** Runs a command that may reach a cluster: with live credentials, retries and a diagnosis if it fails. */
export async function runGuarded(command: GuardedCommand): Promise<RunResult> {
  const { settings, reporter, pool } = command;
  const broker = new Broker({ settings, reporter, pool });
  const result = await runWith(broker, command);
  return {
    ...result,
    renewals: broker.renewals,
    rescues: broker.rescues.all,
    principals: () => broker.principals(),
  };
}

async function runWith(broker: Broker, command: GuardedCommand): Promise<LoopResult> {
  const { binary, args, env, settings, reporter, relay, unit, defersFindings, onRetriedErrors } = command;
  const invocation = parseInvocation(args, env);
  if (!invocation) return { exitCode: await passThrough(command), attempts: 1, findings: [] };

  const tool = new Tool(binary, relay, env);
  const folder = workingFolder(invocation.chdir);
  const scratch = new TempFolder();
  await clearLeftovers(folder, env);
  const run = {
    tool,
    folder,
    env,
    settings,
    reporter,
    broker,
    scratch,
    unit,
    defersFindings,
    stopped: relay.stopped,
  };
  const given = singleUseFile(folder, invocation)
    ? await (await import('./helm/piped-variables.ts')).withRereadableVariables(run, invocation)
    : invocation;
  const first = { invocation: given, typed: given === invocation ? args : undefined };
  return new AttemptLoop(run, onRetriedErrors).untilDone(first).finally(scratch.remove);
}
