import type { Evaluator } from '../../live/broker/block-info.ts';
import type { Evaluated } from './console.ts';

/** Its answer shows that the console lived to the end. */
const WITNESS = 'true';

/**
 * One question can end the console, and so leave the others unanswered: 1.15 crashes on a deprecated resource.
 * The questions are then halved until it stands alone.
 */
export async function sift(evaluate: Evaluator, texts: readonly string[]): Promise<Evaluated[]> {
  let works: boolean | undefined;
  const ask = async (part: readonly string[]): Promise<Evaluated[]> => {
    const [witness, ...values] = await evaluate([WITNESS, ...part]);
    if (!witness && part.length > 1) works ??= (await evaluate([WITNESS]))[0] !== undefined;
    if (witness || part.length === 1 || !works) return part.map((_, at) => values[at]);
    const half = Math.ceil(part.length / 2);
    return [...(await ask(part.slice(0, half))), ...(await ask(part.slice(half)))];
  };
  return ask(texts);
}
