import { parseArgs } from 'node:util';

function parse() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: { against: { type: 'string' }, quick: { type: 'boolean' } },
    });
  } catch (error) {
    console.error(
      `${(error as Error).message}\nUsage: npm run bench -- [--quick] [--against COMMIT] [SECTION...]`,
    );
    process.exit(1);
  }
}

export const { values: options, positionals: sections } = parse();

/** `--quick` takes about a third of the rounds, but at least three, and an odd number so that there is a median. */
export function roundsOf(full: number): number {
  return options.quick ? Math.min(full, Math.max(3, Math.floor(full * 0.3) | 1)) : full;
}
