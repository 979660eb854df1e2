import { TfauthError } from '../base/errors.ts';

const VALUE_OPTIONS = [
  '--binary',
  '--retries',
  '--refresh-auth',
  '--token-lifetime',
  '--report',
  '--config',
  '--aws-role',
  '--aws-session-name',
  '--aws-audience',
];
const SWITCHES = ['--live', '--no-live', '--replan', '--strict', '--verbose', '--quiet'];
const OPTIONS = [...VALUE_OPTIONS, ...SWITCHES];

export const OWN_COMMANDS = ['token', 'doctor', 'explain', 'restore', 'completion'];

/** tfauth's options come first. From the first word that it does not own, nothing is touched. */
export function splitArguments(args: readonly string[]): { own: string[]; rest: string[] } {
  const at = ownWordCount(args);
  const [own, rest] = [args.slice(0, at), args.slice(at)];
  const name = nameOf(rest[0] ?? '');
  const meant = name.startsWith('-') && OPTIONS.find((option) => resembles(name, option));
  if (meant) throw new TfauthError(`unknown option ${name}. Did you mean ${meant}?`);
  const command = !name.startsWith('-') && OWN_COMMANDS.find((each) => isOneTypoFrom(name, each));
  if (command && command !== name) throw new TfauthError(`unknown command ${name}. Did you mean ${command}?`);
  // In `tfauth --report plan`, the command has become a file's name.
  if (at > 0 && at === args.length)
    throw new TfauthError(`no command follows ${own.slice(-2).join(' ')}. See \`tfauth --help\`.`);
  return { own, rest };
}

/** This is more than the number of arguments when the last option lacks its value. */
export function ownWordCount(args: readonly string[]): number {
  let at = 0;
  for (let word = args[0]; word !== undefined; word = args[at]) {
    if (VALUE_OPTIONS.includes(word)) at += 2;
    else if (OPTIONS.includes(nameOf(word))) at += 1;
    else break;
  }
  return at;
}

/** Finds an option of tfauth's that came after the command, and so went to the wrapped tool. */
export function misplacedOption(args: readonly string[]): string | undefined {
  const { rest } = splitArguments(args);
  // Terraform or Terragrunt has these two as well.
  const ours = OPTIONS.filter((option) => option !== '--config' && option !== '--verbose');
  return rest.map(nameOf).find((name) => ours.includes(name));
}

function nameOf(word: string): string {
  return word.replace(/=.*/s, '');
}

/** Whether the word is the option cut short or mistyped. No option of Terraform or Terragrunt comes that close. */
function resembles(word: string, option: string): boolean {
  const letters = (text: string) => text.toLowerCase().replace(/[-_]/g, '');
  const [typed, real] = [letters(word), letters(option)];
  const isCutShort = typed.length > 4 && typed.length < real.length && real.startsWith(typed.slice(0, -1));
  return isCutShort || isOneTypoFrom(typed, real);
}

/** Whether the words differ by at most one letter added, dropped or changed, or two swapped. */
function isOneTypoFrom(typed: string, real: string): boolean {
  let at = 0;
  while (at < real.length && typed[at] === real[at]) at++;
  const [a, b] = [typed.slice(at), real.slice(at)];
  const swapped = a.charAt(1) + a.charAt(0) + a.slice(2);
  return a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1) || swapped === b;
}
