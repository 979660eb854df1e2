import { randomUUID } from 'node:crypto';
import { lazily } from '../../base/cached.ts';
import { flag, withFlags } from '../command-line/arguments.ts';
import { isEphemeral } from '../config/index.ts';
import { showSavedPlan } from '../plan/saved-plan.ts';
import { type Evaluator, evaluate } from './console.ts';
import type { QueryContext } from './context.ts';

/** Evaluates as the command would: with its flags, and for a saved plan, with the plan's variables. */
export function evaluatorFor(context: QueryContext): Evaluator {
  // The set-up may cost a command and a copy of the state, and most callers never evaluate anything.
  const setUp = lazily(async () => {
    const chosen = context.lockless ? await (await import('./state-copy.ts')).withoutLock(context) : context;
    return chosen && withPlanVariables(chosen);
  });
  return async (expressions) => {
    const ready = await setUp();
    return ready ? evaluate(ready.tool, ready.invocation, expressions, { env: ready.env }) : [];
  };
}

/** A plan shows the default of an ephemeral variable, whose value comes with the command. */
export async function withPlanVariables(context: QueryContext): Promise<QueryContext | undefined> {
  const { tool, scratch, invocation, configuration, plan } = context;
  if (!plan) return context;
  const { variablesFile } = await import('../plan/json.ts');
  const shown = await showSavedPlan(tool, invocation, plan);
  const ephemeral = Object.keys(shown?.variables ?? {}).filter((name) => isEphemeral(name, configuration));
  const file = shown && scratch.write(`${randomUUID()}.tfvars.json`, variablesFile(shown, ephemeral));
  return file ? { ...context, invocation: withFlags(invocation, flag('var-file', file)) } : undefined;
}
