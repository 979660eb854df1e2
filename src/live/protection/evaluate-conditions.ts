import { all, isSet, not } from '../../terraform/hcl/build.ts';
import type { Evaluator } from '../../terraform/query/console.ts';
import { isCloudToken } from '../override/conditions.ts';
import { tokenExpressions } from '../providers/auth-sources.ts';
import type { Protection } from './decide.ts';

const HAS_CONFLICT = 'it has other credentials, which would switch an exec plugin off';

/**
 * Evaluates the override's conditions before the run, so that `--strict` can stop in time. A live block may turn out
 * to have other credentials, and a `retry` block may turn out to have a token that does not expire.
 */
export async function evaluateConditions(
  protections: readonly Protection[],
  evaluate: Evaluator,
): Promise<Protection[]> {
  const texts = [...new Set(protections.flatMap(questionsFor))];
  const answers = texts.length > 0 ? await evaluate(texts) : [];
  const values = new Map(texts.map((text, at) => [text, answers[at]?.value]));
  return protections.map((protection) => {
    const { block, kind } = protection;
    const [first, second] = questionsFor(protection).map((text) => values.get(text));
    if (protection.kind === 'live' && first !== false && second === false)
      return { block, ...protection.otherwise, reason: HAS_CONFLICT };
    if (kind === 'retry' && first === true)
      return { block, kind: 'unneeded', reason: "its token is not a cloud's" };
    return protection;
  });
}

/** Finds the blocks whose override would turn out to change nothing. */
export async function withoutNeedless(
  protections: readonly Protection[],
  evaluate: Evaluator,
): Promise<Protection[]> {
  const questionOf = (protection: Protection) =>
    protection.kind === 'live' ? protection.isNeeded : undefined;
  const texts = protections.flatMap((protection) => questionOf(protection) ?? []);
  const answers = texts.length > 0 ? await evaluate(texts) : [];
  return protections.map((protection) =>
    answers[texts.indexOf(questionOf(protection) ?? '')]?.value === false
      ? { block: protection.block, kind: 'unneeded', reason: "its kubeconfig has no cloud's token to renew" }
      : protection,
  );
}

export function needsEvaluation(protections: readonly Protection[]): boolean {
  return protections.some((protection) => questionsFor(protection).length > 0);
}

function questionsFor(protection: Protection): string[] {
  const { block } = protection;
  // The console sees the root module only.
  if (block.module.key !== '' || !block.dialect) return [];
  if (protection.kind === 'live') {
    const { hasCloudToken = 'false', hasNoConflict = 'true' } = protection.conditions ?? {};
    return hasCloudToken === 'false' || hasNoConflict === 'true' ? [] : [hasCloudToken, hasNoConflict];
  }
  const tokens = protection.kind === 'retry' ? tokenExpressions(block) : [];
  return tokens.map(({ text }) => all([isSet(text), not(isCloudToken(text))]));
}
