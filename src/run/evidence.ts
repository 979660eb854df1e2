import type { Diagnostic } from '../diagnosis/diagnostic.ts';
import type { Evaluator } from '../live/known.ts';
import { evaluate } from '../terraform/console.ts';
import type { Run } from './context.ts';
import { evaluatorFor } from './evaluator.ts';
import { type Inspection, inspectBlocks } from './inspect.ts';
import { blocksBehind } from './owners.ts';
import type { Stage } from './stage.ts';

/** Inspects the provider blocks that the errors can have come through. */
export async function inspectFailure(
  run: Run,
  { invocation, subject, shield, env }: Stage,
  errors: readonly Diagnostic[],
  startedAt: number,
): Promise<Inspection[]> {
  const { configuration, plan } = subject;
  if (!configuration) return [];
  const blocks = shield.protections.map(({ block }) => block);
  const involved = new Set(errors.flatMap((error) => blocksBehind(error, blocks, configuration)));
  const fromState = evaluatorFor(run, invocation, plan, env);
  // A run that failed while planning has left no data source in state.
  const evaluateFully: Evaluator = async (expressions) => {
    const values = await fromState(expressions);
    if (plan || !values.includes(undefined)) return values;
    const planned = await evaluate(run.tool, invocation, expressions, { env, plan: true });
    return values.map((value, at) => value ?? planned[at]);
  };
  const protections = shield.protections.filter(({ block }) => involved.has(block));
  return inspectBlocks(run, protections, configuration, { evaluate: evaluateFully, env, startedAt });
}
