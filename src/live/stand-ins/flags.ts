import { parseArgs } from 'node:util';
import type { Environment } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { parseGoBoolean } from '../../base/text.ts';

/** A program's flags: `--role, -r` takes a value, and a switch does not. */
export interface FlagTable<Value extends string, Switch extends string> {
  readonly values: readonly Value[];
  readonly switches: readonly Switch[];
  /** Python's argparse takes any start of a flag's name that no other flag shares. */
  readonly takesPrefixes?: boolean;
  readonly short?: Readonly<Record<string, NoInfer<Value>>>;
}

export type Flags<Value extends string, Switch extends string> = { readonly [name in Value]?: string } & {
  readonly [name in Switch]?: boolean;
};

/** Reads a command line whose only other words are `words`. An error names a flag, and never quotes a value. */
export function readFlags<const Value extends string, const Switch extends string>(
  args: readonly string[],
  words: readonly string[],
  { values, switches, short = {}, takesPrefixes }: FlagTable<Value, Switch>,
): Flags<Value, Switch> {
  const option = (name: string) => {
    const letter = Object.keys(short).find((each) => short[each] === name);
    return [name, { type: 'string', ...(letter && { short: letter }) }] as const;
  };
  const options = Object.fromEntries(values.map(option));
  const inFull = (word: string) =>
    word.replace(/(?<=^--)[^=]+/, (start) => {
      const [only, ...others] = [...values, ...switches].filter((name) => name.startsWith(start));
      return only && others.length === 0 ? only : start;
    });
  const { tokens } = parseArgs({
    args: takesPrefixes ? args.map(inFull) : [...args],
    options,
    strict: false,
    tokens: true,
  });
  const flags: Record<string, string | boolean> = {};
  for (const token of tokens) {
    if (token.kind !== 'option') continue;
    const { name, rawName, value, inlineValue } = token;
    const isSwitch = switches.some((each) => each === name);
    if (!isSwitch && !Object.hasOwn(options, name))
      throw new TfauthError(`it does not understand the flag ${rawName}`);
    // Go's flags also take `-i=prod` and `--cache=false`.
    const text = inlineValue && !rawName.startsWith('--') ? value.replace(/^=/, '') : value;
    const parsed = isSwitch ? parseGoBoolean(text ?? 'true') : text;
    if (parsed === undefined)
      throw new TfauthError(`${rawName} ${isSwitch ? 'must be true or false' : 'has no value'}`);
    flags[name] = parsed;
  }
  const given = tokens.flatMap((token) => (token.kind === 'positional' ? [token.value] : []));
  if (given.join('\0') !== words.join('\0'))
    throw new TfauthError('one of the arguments is neither a flag nor the value of one');
  return flags as Flags<Value, Switch>;
}

/** Takes out the variables that only Terraform's provider reads, so that they cannot choose the login. */
export function without(env: Environment, names: RegExp): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !names.test(name)));
}
