import type { Environment } from '../../base/environment.ts';
import { shellCommand } from '../../base/shell.ts';
import { type CommandStart, findCommand } from './command.ts';

export interface Flag {
  readonly name: string;
  readonly value: string | undefined;
  /** Flags from the environment stay there, since a `-var` may be a secret. */
  readonly origin: 'line' | 'command-variable' | 'general-variable';
}

/** A Terraform command line, with the `TF_CLI_ARGS` variables merged in as Terraform merges them. */
export interface Invocation extends Omit<CommandStart, 'rest'> {
  readonly flags: readonly Flag[];
  readonly operands: readonly string[];
}

export interface CommandLine {
  readonly args: readonly string[];
  readonly env: Environment;
}

const VALUE_FLAGS = new Set(
  `var var-file target replace state state-out backup out lock-timeout parallelism generate-config-out config
   exclude exclude-file target-file deprecation filter test-directory junit-xml cloud-run invoke json-into`.split(
    /\s+/,
  ),
);

/** Terraform picks these out before it parses the rest. */
const ANYWHERE = new Set(['-no-color', '-compact-warnings', '-concise']);

/** Returns undefined when Terraform itself will reject the line. */
export function parseInvocation(args: readonly string[], env: Environment): Invocation | undefined {
  const { rest, ...start } = findCommand(args);
  const specific = splitVariable(env[`TF_CLI_ARGS_${start.command}`]);
  const general = splitVariable(env.TF_CLI_ARGS);
  if (!specific || !general) return undefined;
  const words = [
    ...specific.map((word) => [word, 'command-variable'] as const),
    ...general.map((word) => [word, 'general-variable'] as const),
    ...rest.map((word) => [word, 'line'] as const),
  ];
  const flags: Flag[] = [];
  const operands: string[] = [];
  let flagsEnded = false;
  for (let next = words.shift(); next; next = words.shift()) {
    const [word, origin] = next;
    const [, name, inline] = /^--?([^-=][^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (name !== undefined && (!flagsEnded || ANYWHERE.has(word))) {
      const value = inline ?? (VALUE_FLAGS.has(name) ? words.shift()?.[0] : undefined);
      if (value === undefined && VALUE_FLAGS.has(name)) return undefined;
      flags.push({ name, value, origin });
    } else {
      if (flagsEnded || word !== '--') operands.push(word);
      flagsEnded = true;
    }
  }
  return { ...start, flags, operands };
}

export function toCommandLine(
  { global, command, flags, operands }: Invocation,
  env: Environment,
): CommandLine {
  const from = (origin: Flag['origin']) =>
    flags
      .filter((flag) => flag.origin === origin)
      .map(({ name, value }) => (value === undefined ? `-${name}` : `-${name}=${value}`));
  const separator = /^-./.test(operands[0] ?? '') ? ['--'] : [];
  return {
    args: [...global, ...command.split(' '), ...from('line'), ...separator, ...operands],
    env: {
      ...env,
      [`TF_CLI_ARGS_${command.replace(' ', '_')}`]: shellCommand(from('command-variable')) || undefined,
      TF_CLI_ARGS: shellCommand(from('general-variable')) || undefined,
    },
  };
}

export function flag(name: string, value?: string): Flag {
  return { name, value, origin: 'line' };
}

export function flagsNamed({ flags }: Invocation, ...names: readonly string[]): Flag[] {
  return flags.filter(({ name }) => names.includes(name));
}

export function withoutFlags(invocation: Invocation, ...names: readonly string[]): Invocation {
  return { ...invocation, flags: invocation.flags.filter(({ name }) => !names.includes(name)) };
}

export function withFlags(invocation: Invocation, ...added: readonly Flag[]): Invocation {
  return { ...invocation, flags: [...invocation.flags, ...added] };
}

export function flagValue(invocation: Invocation, name: string): string | undefined {
  return flagsNamed(invocation, name).at(-1)?.value;
}

/** A boolean flag, read as Go reads it. */
export function isOn(invocation: Invocation, name: string, fallback = false): boolean {
  const last = flagsNamed(invocation, name).at(-1);
  return last ? /^(1|t|T|true|TRUE|True)$/.test(last.value ?? 'true') : fallback;
}

export function destroys(invocation: Invocation): boolean {
  return invocation.command === 'destroy' || isOn(invocation, 'destroy');
}

/** Points a second command in the same run at the newest state, which `-state-out` puts in another file. */
export function afterStateWrite(invocation: Invocation): Invocation {
  const written = flagValue(invocation, 'state-out');
  return written ? withFlags(withoutFlags(invocation, 'state'), flag('state', written)) : invocation;
}

const PART =
  /'(?<single>[^']*)'|"(?<double>(?:[^"\\]|\\.)*)"|\\(?<escaped>.)|(?<space>[ \t\r\n]+)|(?<end>[;&|<>].*)|`[^`]*`|\$\([^)]*\)|[^'"\\`()]/gsy;

/**
 * The words of a `TF_CLI_ARGS` variable, or undefined when Terraform rejects it. Terraform is not quite a
 * shell: a backslash escapes anything between double quotes, and an operator ends the text.
 */
export function splitVariable(text = ''): string[] | undefined {
  const words: string[] = [];
  let word: string | undefined;
  let read = 0;
  for (const { 0: part, groups = {} } of text.matchAll(PART)) {
    read += part.length;
    if (groups.space ?? groups.end) {
      // In `2>file`, the number is not a word.
      if (word !== undefined && !(part.startsWith('>') && /^\d/.test(word))) words.push(word);
      word = undefined;
    } else {
      word =
        (word ?? '') + (groups.single ?? groups.double?.replace(/\\(.)/gs, '$1') ?? groups.escaped ?? part);
    }
  }
  if (read < text.length) return undefined;
  return word === undefined ? words : [...words, word];
}
