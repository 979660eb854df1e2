export interface CommandStart {
  /** The options before the subcommand. */
  readonly global: readonly string[];
  readonly chdir: string | undefined;
  /** The subcommand, or empty when there is none. */
  readonly command: string;
  readonly rest: readonly string[];
}

const GUARDED = new Set(['plan', 'apply', 'destroy', 'import', 'refresh', 'test']);
const ONLY_PRINTS = new Set(['-h', '-help', '--help', '-v', '-version', '--version']);

export function findCommand(args: readonly string[]): CommandStart {
  const found = args.findIndex((word) => word !== '' && !word.startsWith('-'));
  const at = found === -1 ? args.length : found;
  const global = args.slice(0, at);
  const chdir = global.findLast((word) => word.startsWith('-chdir='))?.slice('-chdir='.length);
  return { global, chdir, command: args[at] ?? '', rest: args.slice(at + 1) };
}

/** Whether the command may talk to a cluster. */
export function isGuarded(args: readonly string[]): boolean {
  return GUARDED.has(findCommand(args).command) && !onlyPrints(args);
}

/** Whether the command only prints help or a version. */
export function onlyPrints(args: readonly string[]): boolean {
  return args.some((word) => ONLY_PRINTS.has(word));
}
