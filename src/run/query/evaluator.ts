import type { Environment } from '../../base/environment.ts';
import { flag, type Invocation, withFlags } from '../../terraform/command-line/arguments.ts';
import type { PlanJson } from '../../terraform/plan/json.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import { evaluate } from '../../terraform/query/console.ts';
import type { Run } from '../context.ts';
import type { SavedPlan } from '../prepare/read-configuration.ts';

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
    import('../../terraform/plan/json.ts').then(({ showPlan }) => showPlan(tool, invocation, plan.path));
  shownPlans.set(plan, shown);
  return shown;
}

async function withPlanVariables(run: Run, invocation: Invocation, plan: SavedPlan) {
  const { variablesFile } = await import('../../terraform/plan/json.ts');
  const shown = await showSavedPlan(run, invocation, plan);
  return (
    shown &&
    withFlags(invocation, flag('var-file', run.scratch.write('planned.tfvars.json', variablesFile(shown))))
  );
}
