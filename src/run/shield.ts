import { statSync } from 'node:fs';
import type { Environment } from '../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../base/errors.ts';
import { resolvePath } from '../base/paths.ts';
import { describeBlock } from '../live/blocks.ts';
import { isFolderRead } from '../live/folder-readers.ts';
import { foresee } from '../live/foresight.ts';
import { whyNotOnDisk } from '../live/hazards.ts';
import type { KnownBlock } from '../live/keeper.ts';
import { type Evaluator, knownBlocks } from '../live/known.ts';
import { isInUse } from '../live/leftovers.ts';
import { OverrideFiles } from '../live/override-files.ts';
import { demote, environmentFor, liveOnes, overridesFor, planProtection } from '../live/plan.ts';
import type { Protection } from '../live/protection.ts';
import { surroundingsOf } from '../live/surroundings.ts';
import { flagValue, type Invocation } from '../terraform/arguments.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { byteOrder } from '../terraform/module-files.ts';
import type { Run } from './context.ts';
import { evaluatorFor } from './evaluator.ts';
import type { SavedPlan, Subject } from './subject.ts';

/** The live credentials of one command, for as long as its overrides are in place. */
export interface Shield {
  readonly protections: readonly Protection[];
  readonly blocks: ReadonlyMap<string, KnownBlock>;
  readonly isOverriding: boolean;
  /** Changes to Terraform's environment. */
  readonly env: Environment;
  /** The private copy to apply in place of the user's plan. */
  readonly planCopy?: string | undefined;
  /** Takes the overrides out of the folder, and out of a plan that the command wrote. */
  lower(): Promise<void>;
}

const NO_SHIELD: Shield = {
  protections: [],
  blocks: new Map(),
  isOverriding: false,
  env: {},
  lower: async () => {},
};

/** With `off`, the reason why there is to be no override; the user has been told it, or chose it. */
export async function raiseShield(
  run: Run,
  invocation: Invocation,
  subject: Subject,
  env: Environment,
  off?: string,
): Promise<Shield> {
  const { configuration, plan, problem } = subject;
  // An encrypted plan may be live already, and with `--live` the user says that it is.
  const mayBeLive = plan?.isEncrypted && (run.settings.live || !run.settings.strict);
  if (problem && !off) mayBeLive ? run.reporter.warn(problem) : unprotected(run, problem);
  if (!configuration) return NO_SHIELD;
  const evaluate = evaluatorFor(run, invocation, plan, env);
  const files = new OverrideFiles(run.reporter, run.stopped, run.env);
  // Also with no override of this run's, since Terraform loads another run's just the same.
  const isLeased = () => configuration.modules.some(({ folder }) => isInUse(folder));
  const wasLeased = isLeased();
  const lower = async () => {
    const mayBeInPlan = wasLeased || isLeased();
    await files.release();
    if (mayBeInPlan) await cleanWrittenPlan(run, invocation);
  };
  try {
    const possible = await protectionsFor(run, configuration, env, evaluate);
    if (off) return { ...NO_SHIELD, lower, protections: demote(possible, () => off) };
    const blocks = await knownBlocks(liveOnes(possible), configuration, evaluate);
    if (plan && !plan.archive) return { ...NO_SHIELD, blocks, protections: demote(possible, () => problem) };

    const { protections, planCopy } = plan
      ? await intoPlan(run, possible, plan)
      : { protections: await ontoDisk(run, possible, configuration, invocation, files), planCopy: undefined };
    announce(run, protections);
    const isOverriding = liveOnes(protections).length > 0;
    const changes = { ...environmentFor(protections), ...files.environment };
    return { protections, blocks, isOverriding, env: changes, planCopy, lower };
  } catch (error) {
    await files.release();
    if (error instanceof Unprotected) throw error;
    if (!off) unprotected(run, messageOf(error));
    return NO_SHIELD;
  }
}

class Unprotected extends TfauthError {}

/** Says so in one line, or under `--strict`, stops. */
export function unprotected({ settings, reporter }: Run, why: string): void {
  if (settings.strict)
    throw new Unprotected(`${why}. Stopping, because --strict allows no unprotected token.`);
  reporter.warn(`${why}. Running without live credentials.`);
}

async function protectionsFor(run: Run, configuration: Configuration, env: Environment, evaluate: Evaluator) {
  const planned = await planProtection(configuration, surroundingsOf(run.folder, env));
  // What the override decides as it runs is decided too late to stop.
  const protections = run.settings.strict ? await foresee(planned, evaluate) : planned;
  if (!run.settings.clusters.some(({ kubeconfig }) => kubeconfig)) return protections;
  const { protectKubeconfigBlocks } = await import('./kubeconfig-handout.ts');
  return protectKubeconfigBlocks(run, protections, configuration, evaluate);
}

async function ontoDisk(
  run: Run,
  possible: readonly Protection[],
  configuration: Configuration,
  invocation: Invocation,
  files: OverrideFiles,
): Promise<Protection[]> {
  const hazard = run.settings.live
    ? undefined
    : whyNotOnDisk(configuration, run.env, Boolean(flagValue(invocation, 'out')));
  let protections = demote(possible, ({ block }) => {
    if (hazard || run.settings.live || !isFolderRead(block.module, configuration)) return hazard;
    return 'the configuration lists or archives its folder, and would see the override; add --live if that is harmless';
  });
  // In one order for all runs, so that no two wait for each other.
  for (const override of overridesFor(protections).sort((a, b) => byteOrder(a.folder, b.folder))) {
    const failure = await files.write(override);
    protections = demote(protections, ({ block }) => block.module === override.module && failure);
  }
  return protections;
}

async function intoPlan(run: Run, protections: readonly Protection[], { archive = {} }: SavedPlan) {
  const overrides = overridesFor(protections);
  if (overrides.length === 0) return { protections, planCopy: undefined };
  const [{ addOverrides }, { packPlan }] = await Promise.all([
    import('../live/plan-file.ts'),
    import('../terraform/saved-plan.ts'),
  ]);
  try {
    return {
      protections,
      planCopy: run.scratch.write('live.tfplan', packPlan(addOverrides(archive, overrides))),
    };
  } catch (error) {
    const reason = `tfauth cannot make a private copy of the plan (${codeOf(error) ?? messageOf(error)})`;
    return { protections: demote(protections, () => reason), planCopy: undefined };
  }
}

/** One line for each reason, however many blocks share it. */
function announce(run: Run, protections: readonly Protection[]): void {
  for (const { block, kind, reason } of protections)
    run.reporter.debug(`${describeBlock(block)}: ${kind}, as ${reason}`);
  const exposed = protections.filter(({ kind }) => kind === 'retry' || kind === 'none');
  for (const reason of new Set(exposed.map((protection) => protection.reason))) {
    const [first, ...rest] = exposed.filter((protection) => protection.reason === reason);
    const who = `${first && describeBlock(first.block)}${rest.length > 0 ? ` and ${rest.length} more` : ''}`;
    const line = `no live credentials for ${who}: ${reason}`;
    if (run.settings.strict) unprotected(run, line);
    run.reporter.warn(line);
  }
}

async function cleanWrittenPlan({ folder, reporter, settings }: Run, invocation: Invocation): Promise<void> {
  const out = invocation.command === 'plan' ? flagValue(invocation, 'out') : undefined;
  if (!out) return;
  try {
    // A plan that failed early was never written, and `/dev/null` is no plan.
    if (!statSync(resolvePath(folder, out), { throwIfNoEntry: false })?.isFile()) return;
    (await import('../live/plan-file.ts')).cleanPlanFile(resolvePath(folder, out));
  } catch (error) {
    // An encrypted plan keeps the override by design.
    if (settings.live && /encrypted/.test(messageOf(error))) return;
    reporter.error(
      `cannot take the override out of ${out} (${messageOf(error)}). Apply it with tfauth, or plan again.`,
    );
  }
}
