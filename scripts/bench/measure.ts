import { FRUGAL_GO } from '../../test/lab/programs/frugal.ts';
import { succeed } from '../../test/lab/project/index.ts';
import type { Run } from '../../test/lab/project/run.ts';
import { roundsOf } from './options.ts';

export interface Row {
  readonly work: string;
  readonly figure: string;
  /** The figure of the commit that `--against` names. */
  readonly before?: string | undefined;
  readonly goal: string;
  readonly isMet: boolean;
  readonly basis: string;
}

/** Takes back the settings with which the tests make Terraform cheaper. */
export const AS_USERS_RUN_IT = Object.fromEntries(
  [...Object.keys(FRUGAL_GO), 'TF_DISABLE_PLUGIN_TLS'].map((name) => [name, undefined]),
);

/** Median wall times in milliseconds. The commands take turns, in alternating order. */
export async function medians<Commands extends Record<string, () => Run>>(
  rounds: number,
  commands: Commands,
  { warmUp = true } = {},
): Promise<{ [Name in keyof Commands]: number }> {
  const series = Object.entries<() => Run>(commands).map(([name, start]) => ({
    name,
    start,
    times: [] as number[],
  }));
  for (let round = warmUp ? 0 : 1; round <= roundsOf(rounds); round++) {
    for (const { start, times } of round % 2 ? series : series.toReversed()) {
      const began = performance.now();
      const { stderr } = await succeed(start());
      if (/tfauth: .*(live credentials|cannot)/.test(stderr))
        throw new Error(`tfauth skipped its work:\n${stderr}`);
      if (round > 0) times.push(performance.now() - began);
    }
  }
  return Object.fromEntries(series.map(({ name, times }) => [name, median(times)])) as {
    [Name in keyof Commands]: number;
  };
}

export function median(times: readonly number[]): number {
  return times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)] ?? Number.NaN;
}

export function ratio(work: string, ours: number, theirs: number, limit: number, before?: number): Row {
  return {
    work,
    figure: `${(ours / theirs).toFixed(2)} ×`,
    before: before === undefined ? undefined : `${(before / theirs).toFixed(2)} ×`,
    goal: `${limit} ×`,
    isMet: ours / theirs <= limit,
    basis: `${Math.round(ours)} ms / ${Math.round(theirs)} ms`,
  };
}
