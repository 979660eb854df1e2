import type { Evaluated, Evaluator } from './console.ts';

/** A value for this expression shows that the console did not crash. */
const SENTINEL = 'true';

/**
 * One expression can crash the console and leave the others without values, as a deprecated resource does on 1.15.
 * This halves the list until that expression is alone.
 */
export async function bisect(evaluate: Evaluator, texts: readonly string[]): Promise<Evaluated[]> {
  let works: boolean | undefined;
  const ask = async (part: readonly string[]): Promise<Evaluated[]> => {
    const [sentinel, ...values] = await evaluate([SENTINEL, ...part]);
    if (!sentinel && part.length > 1) works ??= (await evaluate([SENTINEL]))[0] !== undefined;
    if (sentinel || part.length === 1 || !works) return part.map((_, at) => values[at]);
    const half = Math.ceil(part.length / 2);
    return [...(await ask(part.slice(0, half))), ...(await ask(part.slice(half)))];
  };
  return ask(texts);
}
