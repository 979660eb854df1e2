import { basename } from 'node:path';
import { type Options, optionsFromEnvironment } from '../base/settings.ts';
import { survivePipeErrors } from '../base/stdio.ts';
import { OWN_COMMANDS, splitArguments } from './split.ts';

/** Decides whose arguments these are, before anything heavy is loaded. */
export async function dispatch(args: readonly string[]): Promise<number> {
  survivePipeErrors();
  const { own, rest } = splitArguments(args);
  const given = own.length > 0 ? (await import('./program.ts')).parseOptions(own) : {};
  const options: Options = { ...linkedAs(), ...optionsFromEnvironment(process.env), ...given };
  const [first = '--help'] = rest;
  if (OWN_COMMANDS.includes(first) || first === '--help' || first === '-h') {
    return (await import('./own-commands.ts')).runOwnCommand(rest.length > 0 ? rest : [first], options);
  }
  return (await import('./wrap.ts')).wrap(rest, options);
}

/** A link named `tofu` stands for tofu. */
function linkedAs(): Options {
  const name = basename(process.argv[1] ?? '');
  return ['terraform', 'tofu', 'terragrunt'].includes(name) ? { binary: name } : {};
}
