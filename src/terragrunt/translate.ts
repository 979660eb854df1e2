import { TfauthError } from '../base/errors.ts';
import {
  type Argument,
  isAllFlag,
  isTerragruntFlag,
  LEGACY_PREFIX,
  operandsOf,
  readArguments,
} from './flags.ts';

/** Which command lines a Terragrunt takes. Those between 0.73 and 0.77 list both kinds. */
export type Syntax = 'legacy' | 'modern' | 'both';

/** Terraform's commands that a modern Terragrunt takes without `run`. */
const SHORTCUTS = 'apply destroy force-unlock import init output plan refresh show state test validate'.split(
  ' ',
);
const NEEDING_RUN =
  'console fmt get graph login logout metadata providers taint untaint version workspace'.split(' ');

/** Reads the syntax from `terragrunt --help`, because some builds give their version as "latest". */
export function syntaxOf(help: string): Syntax {
  const lists = (command: string) => new RegExp(`^ +${command}(,| {2})`, 'm').test(help);
  if (lists('run') === lists('run-all')) return 'both';
  return lists('run') ? 'modern' : 'legacy';
}

/** Whether the installed version matters. Asking for the version costs a process. */
export function dependsOnVersion(args: readonly string[]): boolean {
  const list = readArguments(args);
  const [command = ''] = operandsOf(list);
  return ['run', 'run-all', 'stack', ...NEEDING_RUN].includes(command) || list.some(isTerragruntFlag);
}

/** Rewrites a command for a Terragrunt of this syntax. Unknown words are passed on as they are. */
export function translate(args: readonly string[], syntax: Syntax): readonly string[] {
  if (syntax === 'both') return args;
  return (syntax === 'modern' ? toModern : toLegacy)(readArguments(args));
}

function toModern(given: readonly Argument[]): string[] {
  const isAll = operandsOf(given)[0] === 'run-all';
  const list = (isAll ? without(given, 'run-all') : given).map(modernised);
  const [command = ''] = operandsOf(list);
  if (!isAll && !NEEDING_RUN.includes(command)) return wordsOf(list);
  const all = isAll ? ['--all'] : [];
  // A shortcut sorts its flags from Terraform's by itself, including those that are not in the table.
  if (SHORTCUTS.includes(command)) return [command, ...all, ...wordsOf(without(list, command))];
  const isOwn = (argument: Argument) => argument.flag !== undefined || isAllFlag(argument);
  const terraforms = without(list, '--').filter((argument) => !isOwn(argument));
  return ['run', ...all, ...wordsOf(list.filter(isOwn)), '--', ...wordsOf(terraforms)];
}

function modernised(argument: Argument): Argument {
  const { name, flag } = argument;
  if (!name?.startsWith(LEGACY_PREFIX)) return argument;
  return renamed(argument, flag?.modern ?? name.slice(LEGACY_PREFIX.length));
}

function toLegacy(given: readonly Argument[]): string[] {
  const [command] = operandsOf(given);
  if (command === 'stack') {
    throw new TfauthError('this Terragrunt has no stack command. Upgrade it, or use `tfauth run-all`.');
  }
  const isAll = given.some(isAllFlag);
  const isModern = isAll || command === 'run';
  const list = (command === 'run' ? without(without(given, 'run'), '--') : given)
    .filter((argument) => !isAllFlag(argument))
    .map((argument) =>
      argument.flag && (isModern || isTerragruntFlag(argument))
        ? renamed(argument, argument.flag.legacy)
        : argument,
    );
  if (!isModern) return wordsOf(list);
  const [first] = operandsOf(list);
  const commandFirst = first === undefined ? wordsOf(list) : [first, ...wordsOf(without(list, first))];
  return isAll ? ['run-all', ...commandFirst] : commandFirst;
}

function renamed(argument: Argument, name: string): Argument {
  const [first = '', ...value] = argument.words;
  return { ...argument, name, words: [first.replace(/^[^=]*/, `--${name}`), ...value] };
}

/** Removes the first argument that is this word. */
function without(list: readonly Argument[], word: string): Argument[] {
  const at = list.findIndex(({ words }) => words[0] === word);
  return list.filter((_, index) => index !== at);
}

function wordsOf(list: readonly Argument[]): string[] {
  return list.flatMap(({ words }) => words);
}
