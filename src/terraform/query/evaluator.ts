import type { Environment } from '../../base/environment.ts';
import type { Run } from '../../run/context.ts';
import type { SavedPlan } from '../../run/prepare/read-configuration.ts';
import { flag, type Invocation, withFlags } from '../command-line/arguments.ts';
import type { PlanJson } from '../plan/json.ts';
import type { Evaluator } from './console.ts';
import { evaluate } from './console.ts';

/** Evaluates as the command would: with its flags, and for a saved plan, with the plan's variables. */
export function evaluatorFor(
  run: Run,
  invocation: Invocation,
  plan: SavedPlan | undefined,
  env: Environment,
): Evaluator {
  let prepared: Promise<Invocation | undefined> | undefined;
  return async (expressions) => {
    prepared ??= plan ? withPlanVariables(run, invocation, plan) : Promise.resolve(invocation);
    const source = await prepared;
    return source ? evaluate(run.tool, source, expressions, { env }) : [];
  };
}

const shownPlans = new WeakMap<SavedPlan, Promise<PlanJson | undefined>>();

/** Terraform starts every provider to show a plan, so each is shown once. */
export function showSavedPlan({ tool }: Run, invocation: Invocation, plan: SavedPlan) {
  const shown =
    shownPlans.get(plan) ??
    import('../plan/json.ts').then(({ showPlan }) => showPlan(tool, invocation, plan.path));
  shownPlans.set(plan, shown);
  return shown;
}

async function withPlanVariables(run: Run, invocation: Invocation, plan: SavedPlan) {
  const { variablesFile } = await import('../plan/json.ts');
  const shown = await showSavedPlan(run, invocation, plan);
  return (
    shown &&
    withFlags(invocation, flag('var-file', run.scratch.write('planned.tfvars.json', variablesFile(shown))))
  );
}
