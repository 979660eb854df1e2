import type { Environment } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { withoutOverrides } from '../../live/protection/index.ts';
import { type Flag, flag, flagsNamed, type Invocation } from '../../terraform/command-line/arguments.ts';
import { loadedBy } from '../../terraform/config/files.ts';
import { isEphemeral, readSources, type Sources } from '../../terraform/config/index.ts';
import { errorsIn } from '../../terraform/output/parser.ts';
import { planBackend, planSources, planState, readPlan } from '../../terraform/plan/archive.ts';
import { type PlanJson, type ResourceChange, showPlan, variablesFile } from '../../terraform/plan/json.ts';
import type { Flavour } from '../../terraform/version.ts';
import type { Run } from '../context.ts';
import { type PreparedRun, prepareRun } from '../prepare/index.ts';
import { differingKeys } from '../prepare/inputs.ts';
import { flavourOf, type LoadedConfiguration } from '../prepare/read-configuration.ts';
import { indented, isDestroyPlan, unapprovedChanges } from './compare-changes.ts';
import { changedUnlistedValues } from './compare-reads.ts';

export type Replanned = { readonly path: string } | { readonly refusal: string };

export interface Remainder {
  /** The apply that failed. */
  readonly invocation: Invocation;
  readonly approved: PlanJson;
  readonly remaining: readonly ResourceChange[];
}

/** A new plan would leave out these replacements, because their cause was a flag or has passed. */
const FORGOTTEN_REASONS = ['replace_by_request', 'replace_by_triggers'];

/** Makes a private plan for what is left of the approved one, and checks that it holds nothing else. */
export async function replan(run: Run, prepared: PreparedRun, rest: Remainder): Promise<Replanned> {
  const invocation = {
    ...rest.invocation,
    command: 'plan',
    flags: planFlags(run, prepared.loaded, rest),
    operands: [],
  };
  const { overrides, env, close } = await prepareRun(run, invocation, prepared.withoutOverride);
  const planWith = (targets: readonly string[]) => {
    const flags = [...invocation.flags, ...targets.map((address) => flag('target', address))];
    return checkedPlan(run, { ...invocation, flags }, env, prepared.loaded, rest);
  };
  try {
    run.broker.begin({ startedAt: Date.now(), usesStoredTokens: false, blocks: overrides.blocks });
    // A whole plan also brings the outputs up to date, so it is preferred when it holds nothing more.
    const whole = rest.approved.complete === false ? undefined : await planWith([]);
    if (whole && ('path' in whole || rest.remaining.length === 0)) return whole;
    return await planWith([...new Set(rest.remaining.map(({ address }) => address))]);
  } finally {
    await close();
  }
}

/** How the folder's configuration, or another plan's, differs from the plan's own copy. */
export async function whyConfigurationDiffers(
  run: Run,
  { plan, sources }: LoadedConfiguration,
  read: () => Sources = () => readSources(run.folder, run.env),
): Promise<string | undefined> {
  if (!plan?.archive || !sources) return "tfauth cannot read the plan's configuration";
  let current: Sources;
  try {
    current = withoutOverrides(read());
  } catch {
    return "tfauth cannot read the configuration, to compare it with the plan's";
  }
  const changed = changedFiles(sources, current, await flavourOf(run, current));
  return changed.length > 0 ? `since the plan was made, ${changed.join(', ')} changed` : undefined;
}

export function changedFiles(planned: Sources, current: Sources, flavour: Flavour): string[] {
  // The manifest on disk keeps modules that are no longer called.
  const keys = new Set(planned.modules.map(({ key }) => key));
  const texts = ({ modules }: Sources) =>
    new Map(
      modules
        .filter(({ key }) => keys.has(key))
        .flatMap(({ key, files }) =>
          loadedBy(flavour, files).map(({ name, text }) => [key ? `${name} of module ${key}` : name, text]),
        ),
    );
  return differingKeys(texts(planned), texts(current));
}

function planFlags(
  { scratch, settings }: Run,
  { configuration }: LoadedConfiguration,
  { invocation, approved, remaining }: Remainder,
): Flag[] {
  const renewed = settings.clusters.flatMap(({ tokenEnv = '' }) => /^TF_VAR_(.+)/.exec(tokenEnv)?.[1] ?? []);
  // A plan shows the default of an ephemeral variable, whatever its value was.
  const ephemeral = Object.keys(approved.variables ?? {}).filter((name) => isEphemeral(name, configuration));
  const replaced = remaining.filter(
    ({ action_reason: reason = '', change }) =>
      FORGOTTEN_REASONS.includes(reason) && change.actions.length > 1,
  );
  return [
    ...flagsNamed(invocation, 'var', 'var-file', 'state', 'lock', 'lock-timeout', 'parallelism'),
    flag(
      'var-file',
      scratch.write('approved.tfvars.json', variablesFile(approved, [...renewed, ...ephemeral])),
    ),
    ...(isDestroyPlan(approved) ? [flag('destroy')] : []),
    ...replaced.map(({ address }) => flag('replace', address)),
    flag('input', 'false'),
    flag('no-color'),
  ];
}

async function checkedPlan(
  run: Run,
  invocation: Invocation,
  env: Environment,
  loaded: LoadedConfiguration,
  { approved, remaining }: Remainder,
): Promise<Replanned> {
  const path = run.scratch.path('rest.tfplan');
  const flags = [...invocation.flags, flag('out', path)];
  const { exitCode, stderr } = await run.tool.capture({ ...invocation, flags }, { env });
  const next = exitCode === 0 ? await showPlan(run.tool, invocation, path) : undefined;
  if (!next)
    return { refusal: `a new plan failed: ${errorsIn(stderr)[0]?.summary ?? `exit code ${exitCode}`}` };

  // The folder may have been edited while planning, and a changed provisioner would not show among the changes.
  const edited = await whyConfigurationDiffers(run, loaded, () => planSources(readPlan(path), run.folder));
  if (edited) return { refusal: edited };
  // A saved plan is applied to its own backend, but a new one is made for the folder's.
  const archives = [loaded.plan?.archive, readPlan(path)];
  const [approvedBackend, newBackend] = archives.map((each) => each && planBackend(each));
  if (!approvedBackend || !newBackend || Buffer.compare(approvedBackend, newBackend) !== 0)
    return { refusal: "the folder's backend settings or workspace are not those of the plan" };
  const { configuration } = loaded;
  const [before, now] = archives.map((each) => each && planState(each));
  if (!configuration || !before || !now)
    return { refusal: 'tfauth cannot compare what the two plans have read' };
  let unlisted: string[];
  try {
    unlisted = changedUnlistedValues({ configuration, approved, remaining, before, now });
  } catch (error) {
    return { refusal: `tfauth cannot compare what the two plans have read: ${messageOf(error)}` };
  }
  const unapproved = [...unapprovedChanges(approved, remaining, next), ...unlisted];
  if (unapproved.length > 0)
    return { refusal: `a new plan differs from the approved one:\n${indented(unapproved)}` };
  return { path };
}
