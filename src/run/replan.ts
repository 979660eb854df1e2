import type { Environment } from '../base/environment.ts';
import { plural } from '../base/text.ts';
import { errorsIn } from '../diagnosis/errors-in.ts';
import { withoutOverrides } from '../live/plan.ts';
import { flag, flagsNamed, type Invocation } from '../terraform/arguments.ts';
import { readSources, type Sources } from '../terraform/configuration.ts';
import { loadedBy } from '../terraform/module-files.ts';
import { type PlanJson, type ResourceChange, showPlan, variablesFile } from '../terraform/plan-json.ts';
import { isDestroyPlan, unapprovedChanges, verb } from './approval.ts';
import type { Run } from './context.ts';
import { flavourOf } from './subject.ts';

export type Replanned = { readonly path: string } | { readonly refusal: string };

const SHOWN = 20;

/** What a failed saved plan has left undone. */
export function describeRemainder(remaining: readonly ResourceChange[]): string {
  const lines = remaining.map(({ address, change }) => `${verb(change)} ${address}`);
  return `${plural(remaining.length, 'approved change is', 'approved changes are')} left:\n${list(lines)}`;
}

/** The files on disk that differ from the plan's own copy. */
export async function changedFiles(run: Run, planned: Sources): Promise<string[]> {
  const current = withoutOverrides(readSources(run.folder, run.env));
  const flavour = await flavourOf(run, current);
  const texts = ({ modules }: Sources) => {
    const called = modules.filter(({ key }) => planned.modules.some((module) => module.key === key));
    return new Map(
      called.flatMap(({ key, files }) =>
        loadedBy(flavour, files).map(({ name, text }) => [key ? `${name} of module ${key}` : name, text]),
      ),
    );
  };
  const [before, now] = [texts(planned), texts(current)];
  return [...new Set([...before.keys(), ...now.keys()])].filter((name) => before.get(name) !== now.get(name));
}

/** Makes a private plan for what is left of the approved one, and checks that it holds nothing else. */
export async function replan(
  run: Run,
  invocation: Invocation,
  {
    approved,
    remaining,
    env,
  }: { approved: PlanJson; remaining: readonly ResourceChange[]; env: Environment },
): Promise<Replanned> {
  const { tool, scratch, settings } = run;
  const renewed = settings.clusters.flatMap(({ tokenEnv = '' }) => /^TF_VAR_(.+)/.exec(tokenEnv)?.[1] ?? []);
  const path = scratch.path('rest.tfplan');
  const replaced = remaining.filter(({ action_reason: reason, change }) => {
    return reason === 'replace_by_request' && change.actions.length > 1;
  });
  const flags = [
    ...flagsNamed(invocation, 'var', 'var-file', 'state', 'lock', 'lock-timeout', 'parallelism'),
    flag('var-file', scratch.write('approved.tfvars.json', variablesFile(approved, renewed))),
    ...(isDestroyPlan(approved) ? [flag('destroy')] : []),
    ...replaced.map(({ address }) => flag('replace', address)),
    flag('input', 'false'),
    flag('no-color'),
    flag('out', path),
  ];
  const planWith = async (targets: readonly string[]): Promise<Replanned> => {
    const targeted = [...flags, ...targets.map((address) => flag('target', address))];
    const { exitCode, stderr } = await tool.capture(
      { ...invocation, command: 'plan', flags: targeted, operands: [] },
      { env },
    );
    const next = exitCode === 0 ? await showPlan(tool, invocation, path) : undefined;
    if (!next)
      return { refusal: `a new plan failed: ${errorsIn(stderr)[0]?.summary ?? `exit code ${exitCode}`}` };
    const beyond = unapprovedChanges(approved, remaining, next);
    return beyond.length === 0
      ? { path }
      : { refusal: `a new plan differs from the approved one:\n${list(beyond)}` };
  };
  // A whole plan also brings the outputs up to date, so it is preferred when it holds nothing more.
  const whole = approved.complete === false ? undefined : await planWith([]);
  if (whole && ('path' in whole || remaining.length === 0)) return whole;
  return planWith([...new Set(remaining.map(({ address }) => address))]);
}

function list(lines: readonly string[]): string {
  const more = lines.length > SHOWN ? [`and ${lines.length - SHOWN} more`] : [];
  return [...lines.slice(0, SHOWN), ...more].map((line) => `  ${line}`).join('\n');
}
