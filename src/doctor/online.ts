import { MINUTE } from '../base/duration.ts';
import { TfauthError } from '../base/errors.ts';
import { TempFolder } from '../base/files/temp-folder.ts';
import { createReporter } from '../base/reporter.ts';
import type { AdviceValues } from '../diagnosis/advice-values.ts';
import { commandValues } from '../diagnosis/evidence/command-values.ts';
import type { EvidenceContext } from '../diagnosis/evidence/context.ts';
import { Broker } from '../live/broker/broker.ts';
import type { Run } from '../run/context.ts';
import { logInToEntries } from '../run/prepare/entries.ts';
import { flavourOf } from '../run/prepare/read-configuration.ts';
import type { Invocation } from '../terraform/command-line/arguments.ts';
import { type Configuration, readSources } from '../terraform/config/index.ts';
import type { Tool } from '../terraform/process/tool.ts';
import { evaluatorFor } from '../terraform/query/evaluator.ts';
import { TerraformQuery } from '../terraform/query/index.ts';
import { checkClusters } from './check-clusters.ts';
import { type CheckedFolder, checkOffline, type OfflineReport } from './offline.ts';
import type { DoctorReport } from './render.ts';

export interface OnlineFolder extends CheckedFolder, Pick<EvidenceContext, 'otherStates'> {}

/** What it takes to gather evidence on a folder. */
interface Online {
  readonly offline: OfflineReport;
  readonly context: EvidenceContext;
  readonly run: Run;
  readonly adviceValues: Partial<AdviceValues>;
  /** The logins of the settings file that failed. */
  readonly failures: readonly string[];
}

/** Checks an initialised folder's provider blocks against their clusters, and changes nothing. */
export function checkOnline(
  checked: OnlineFolder,
  tool: Tool,
  invocation: Invocation,
): Promise<DoctorReport> {
  return withEvidence(checked, tool, invocation, async ({ offline, context, adviceValues, failures }) => {
    const report = await checkClusters(offline, context, checked.unit, adviceValues);
    const unknown = failures.map((why) => ({
      unit: checked.unit ?? null,
      reason: `the tokens and kubeconfig that a run would get, since tfauth ${why}`,
    }));
    return { ...report, unknown: [...report.unknown, ...unknown] };
  });
}

export async function withEvidence<Result>(
  checked: OnlineFolder,
  tool: Tool,
  invocation: Invocation,
  work: (online: Online) => Promise<Result>,
): Promise<Result> {
  const { folder, env, settings, otherStates } = checked;
  const sources = readSources(folder, env);
  const flavour = await flavourOf({ tool }, sources);
  const reporter = createReporter('quiet', process.stderr, env);
  const broker = new Broker({ settings, reporter });
  const [scratch, kubeconfigs] = [new TempFolder(), new TempFolder()];
  const { stopped } = tool.relay;
  const command = { tool, folder, env, scratch, invocation, timeout: 3 * MINUTE, lockless: true };
  const failures: string[] = [];
  // A login that fails is only reported, even under `--strict`.
  const run = {
    ...checked,
    tool,
    broker,
    stopped,
    scratch: kubeconfigs,
    settings: { ...settings, strict: false },
    reporter: { ...reporter, warn: (message: string) => void failures.push(message) },
  };
  const goOnline = async (configuration: Configuration) => {
    const loaded = { sources, configuration, plan: undefined, problem: undefined };
    const entries = await logInToEntries(run, loaded);
    const withTokens = { ...env, ...entries.env };
    const evaluate = evaluatorFor({ ...command, configuration, env: withTokens, scratch: kubeconfigs });
    return { env: withTokens, online: { run, evaluate, clusters: entries.clusters } };
  };
  try {
    const offline = await checkOffline(sources, flavour, checked, goOnline);
    const query = new TerraformQuery({ ...command, configuration: offline.configuration, bisects: true });
    const adviceValues = commandValues({ tool, unit: checked.unitFromUser }, invocation);
    const context = { query, broker, settings, stopped, otherStates };
    const result = await work({ offline, context, run, adviceValues, failures });
    stopped.throwIfAborted();
    return result;
  } catch (error) {
    throw stopped.aborted ? new TfauthError('interrupted') : error;
  } finally {
    scratch.remove();
    kubeconfigs.remove();
  }
}
