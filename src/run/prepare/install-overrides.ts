import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { shellFolder } from '../../base/files/paths.ts';
import { groupBy } from '../../base/groups.ts';
import { knownBlocks } from '../../live/broker/block-info.ts';
import type { KnownBlock } from '../../live/broker/broker.ts';
import type { KubeconfigCluster } from '../../live/kubeconfig/private.ts';
import { OverrideFiles } from '../../live/override/files.ts';
import { isInUse } from '../../live/override/leftovers.ts';
import type { LiveProtection, Protection } from '../../live/protection/decide.ts';
import { demote, environmentFor, hasOverride, liveOnes, overridesFor } from '../../live/protection/index.ts';
import { describeBlock } from '../../live/providers/blocks.ts';
import { flagValue, type Invocation } from '../../terraform/command-line/arguments.ts';
import { byteOrder } from '../../terraform/config/files.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import type { SavedPlan } from '../../terraform/plan/saved-plan.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import { evaluatorFor } from '../../terraform/query/evaluator.ts';
import type { Run } from '../context.ts';
import { type ProtectionInputs, possibleProtections, protectionsOnDisk } from './protections.ts';
import type { LoadedConfiguration } from './read-configuration.ts';
import { OverrideRemoval } from './remove-overrides.ts';
import { type WrittenPlan, writtenPlan } from './written-plan.ts';

/** The overrides that give one command live credentials. */
export interface InstalledOverrides {
  readonly protections: readonly Protection[];
  readonly blocks: ReadonlyMap<string, KnownBlock>;
  readonly isOverriding: boolean;
  /** Changes to Terraform's environment. */
  readonly env: Environment;
  /** The private copy to apply in place of the user's plan. */
  readonly planCopy?: string | undefined;
  /** Present while there are overrides on disk for the command to load. */
  readonly removal?: OverrideRemoval | undefined;
  readonly writtenPlan?: WrittenPlan | undefined;
  /** Takes the overrides out of the folder, and out of a plan that the command wrote. */
  remove(): Promise<void>;
}

const NO_OVERRIDES: InstalledOverrides = {
  protections: [],
  blocks: new Map(),
  isOverriding: false,
  env: {},
  remove: async () => {},
};

/** Writes the overrides, unless `disabledReason` is set. The user has been told that reason, or chose it. */
export async function installOverrides(
  run: Run,
  invocation: Invocation,
  loaded: LoadedConfiguration,
  env: Environment,
  disabledReason?: string,
  clusters: readonly KubeconfigCluster[] = [],
): Promise<InstalledOverrides> {
  const { configuration, plan, problem } = loaded;
  // An encrypted plan may hold an override already, and with `--live` the user says that it does.
  const mayBeLive = plan?.isEncrypted && (run.settings.live || !run.settings.strict);
  if (problem && !disabledReason) mayBeLive ? run.reporter.warn(problem) : reportUnprotected(run, problem);
  if (!configuration) return NO_OVERRIDES;
  const evaluate = evaluatorFor({ ...run, env, invocation, configuration, plan });
  const files = new OverrideFiles(run.reporter, run.stopped, run.env);
  try {
    const inputs = {
      ...run,
      configuration,
      env,
      online: { run, evaluate, clusters, isRunning: true as const },
    };
    const possible = await possibleProtections(inputs);
    // The plan is cleaned even if this run has no override, since Terraform would load another run's too.
    const written = possible.length > 0 ? writtenPlan(run, invocation) : undefined;
    const isLeased = () => configuration.modules.some(({ folder }) => isInUse(folder));
    if (disabledReason) {
      const wasLeased = isLeased();
      const remove = async () => written?.finish(wasLeased);
      return {
        ...NO_OVERRIDES,
        writtenPlan: written,
        remove,
        protections: demote(possible, () => disabledReason),
      };
    }
    const blocks = await blocksForBroker(liveOnes(possible), configuration, evaluate);
    if (plan && !plan.archive) {
      const protections = demote(possible, (live) => hasOverride(live) && problem);
      const copies = await copiesFor(protections);
      return { ...NO_OVERRIDES, blocks, protections, env: copies.env, remove: async () => copies.stop() };
    }

    const { protections, planCopy } = plan
      ? await addToPlan(run, possible, plan)
      : { protections: await writeToDisk(possible, inputs, invocation, files), planCopy: undefined };
    reportProtections(run, protections);
    const copies = await copiesFor(protections);
    const wasLeased = isLeased();
    const removal = files.folders.length > 0 ? new OverrideRemoval(files) : undefined;
    return {
      protections,
      blocks,
      isOverriding: liveOnes(protections).some(hasOverride),
      env: { ...environmentFor(protections), ...files.environment, ...copies.env },
      planCopy,
      removal,
      writtenPlan: written,
      async remove() {
        copies.stop();
        await removal?.finish();
        await written?.finish(wasLeased);
      },
    };
  } catch (error) {
    await files.release();
    if (error instanceof UnprotectedError) throw error;
    if (!disabledReason) reportUnprotected(run, messageOf(error));
    return NO_OVERRIDES;
  }
}

/** A copy that a variable names may serve several providers, so the broker ties it to no block. */
async function blocksForBroker(
  live: readonly LiveProtection[],
  configuration: Configuration,
  evaluate: Evaluator,
) {
  const shared = live.flatMap(({ block, copies = [] }) =>
    copies.filter(({ variable }) => variable).map(({ pluginArgs }) => ({ block, pluginArgs })),
  );
  const blocks = await knownBlocks([...live, ...shared], configuration, evaluate);
  for (const [id, known] of blocks)
    if (shared.some(({ pluginArgs }) => pluginArgs.id === id)) blocks.set(id, { ...known, block: undefined });
  return blocks;
}

async function copiesFor(protections: readonly Protection[]): Promise<{ env: Environment; stop(): void }> {
  const copies = [...new Set(liveOnes(protections).flatMap(({ copies = [] }) => copies))];
  if (copies.length === 0) return { env: {}, stop() {} };
  return (await import('../../live/kubeconfig/copies.ts')).keepCopies(copies);
}

class UnprotectedError extends TfauthError {}

/** Warns that the run has no live credentials. Under `--strict`, throws instead. */
export function reportUnprotected({ settings, reporter }: Run, why: string): void {
  if (settings.strict)
    throw new UnprotectedError(`${why}. Stopping, because --strict allows no unprotected token.`);
  reporter.warn(`${why}. Running without live credentials.`);
}

async function writeToDisk(
  possible: readonly Protection[],
  inputs: ProtectionInputs,
  invocation: Invocation,
  files: OverrideFiles,
): Promise<Protection[]> {
  const writesPlan = Boolean(flagValue(invocation, 'out'));
  const protections = protectionsOnDisk(possible, inputs, { cwd: shellFolder(inputs.env), writesPlan });
  const failures = new Map<Module, string | undefined>();
  // All runs take the folders in the same order, so that two cannot deadlock.
  for (const override of overridesFor(protections).sort((a, b) => byteOrder(a.folder, b.folder)))
    failures.set(override.module, await files.write(override));
  return demote(protections, (live) => hasOverride(live) && failures.get(live.block.module));
}

async function addToPlan(run: Run, protections: readonly Protection[], { archive = {} }: SavedPlan) {
  const overrides = overridesFor(protections);
  if (overrides.length === 0) return { protections, planCopy: undefined };
  const [{ addOverrides }, { packPlan }] = await Promise.all([
    import('../../live/override/saved-plan.ts'),
    import('../../terraform/plan/archive.ts'),
  ]);
  try {
    return {
      protections,
      planCopy: run.scratch.write('live.tfplan', packPlan(addOverrides(archive, overrides))),
    };
  } catch (error) {
    const reason = `tfauth cannot make a private copy of the plan (${codeOf(error) ?? messageOf(error)})`;
    return { protections: demote(protections, (live) => hasOverride(live) && reason), planCopy: undefined };
  }
}

/** Warns of the blocks that have no live credentials, in one line for each reason. */
function reportProtections(run: Run, protections: readonly Protection[]): void {
  for (const { block, kind, reason } of protections)
    run.reporter.debug(`${describeBlock(block)}: ${kind}, as ${reason}`);
  const unprotected = protections.filter(({ kind }) => kind === 'retry' || kind === 'none');
  const isIntolerable = (protection: Protection) => protection.kind !== 'live' && !protection.isTolerated;
  for (const [reason, group] of groupBy(unprotected, (protection) => protection.reason)) {
    const [first, ...rest] = group;
    const who = `${first && describeBlock(first.block)}${rest.length > 0 ? ` and ${rest.length} more` : ''}`;
    const line = `no live credentials for ${who}: ${reason}`;
    if (run.settings.strict && group.some(isIntolerable)) reportUnprotected(run, line);
    run.reporter.warn(line);
  }
}
