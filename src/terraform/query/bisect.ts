import type { Evaluated, Evaluator } from './console.ts';

/** Its answer shows that the console lived to the end. */
const SENTINEL = 'true';

/**
 * One question can end the console, and so leave the others unanswered: 1.15 crashes on a deprecated resource.
 * The questions are then halved until it stands alone.
 */
export async function bisect(evaluate: Evaluator, texts: readonly string[]): Promise<Evaluated[]> {
  let works: boolean | undefined;
  const ask = async (part: readonly string[]): Promise<Evaluated[]> => {
    const [detector, ...values] = await evaluate([SENTINEL, ...part]);
    if (!detector && part.length > 1) works ??= (await evaluate([SENTINEL]))[0] !== undefined;
    if (detector || part.length === 1 || !works) return part.map((_, at) => values[at]);
    const half = Math.ceil(part.length / 2);
    return [...(await ask(part.slice(0, half))), ...(await ask(part.slice(half)))];
  };
  return ask(texts);
}
