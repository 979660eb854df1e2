import { didYouMean } from '../base/did-you-mean.ts';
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
/** The wrapped tool has these too, with one dash or two. */
const SHARED = ['--help', '--version'];

export const OWN_COMMANDS = ['token', 'doctor', 'explain', 'restore', 'completion'];

/** tfauth's options come first. From the first word that it does not own, nothing is touched. */
export function splitArguments(args: readonly string[]): { own: string[]; rest: string[] } {
  const at = ownWordCount(args);
  const [own, rest] = [args.slice(0, at), args.slice(at)];
  rejectTypo(
    nameOf(rest.find((word) => !word.startsWith('-chdir=')) ?? ''),
    rest[0]?.startsWith('-chdir=') === true,
  );
  // In `tfauth --report plan`, the command has become a file's name.
  if (at > 0 && at === args.length)
    throw new TfauthError(`no command follows ${own.slice(-2).join(' ')}. See \`tfauth --help\`.`);
  return { own, rest };
}

/** No option or command of Terraform or Terragrunt comes this close to one of tfauth's. */
function rejectTypo(name: string, followsChdir: boolean): void {
  const isOption = name.startsWith('-');
  if (OWN_COMMANDS.includes(name) || SHARED.includes(name.replace(/^-+/, '--')) || (isOption && followsChdir))
    return;
  const hint = didYouMean(name, isOption ? [...OPTIONS, ...SHARED, ...OWN_COMMANDS] : OWN_COMMANDS);
  if (hint) throw new TfauthError(`unknown ${isOption ? 'option' : 'command'} ${name}.${hint}`);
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
