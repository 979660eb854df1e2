export type Environment = Readonly<Record<string, string | undefined>>;

/** The first of the named variables that is set and not empty. */
export function firstSet(env: Environment, ...names: readonly string[]): string | undefined {
  return names.map((name) => env[name]).find((value) => value !== undefined && value !== '');
}
