import type { Environment } from '../base/environment.ts';
import type { Evaluator } from '../live/known.ts';
import { flag, type Invocation, withFlags } from '../terraform/arguments.ts';
import { evaluate } from '../terraform/console.ts';
import type { Run } from './context.ts';
import type { SavedPlan } from './subject.ts';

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

async function withPlanVariables({ tool, scratch }: Run, invocation: Invocation, plan: SavedPlan) {
  const { showPlan, variablesFile } = await import('../terraform/plan-json.ts');
  const shown = await showPlan(tool, invocation, plan.path);
  return (
    shown &&
    withFlags(invocation, flag('var-file', scratch.write('planned.tfvars.json', variablesFile(shown))))
  );
}
