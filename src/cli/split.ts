const VALUE_OPTIONS = ['--binary', '--retries', '--refresh-auth', '--token-lifetime', '--report', '--config'];
const SWITCHES = ['--live', '--no-live', '--replan', '--strict', '--verbose', '--quiet'];

export const OWN_COMMANDS = ['token', 'doctor', 'explain'];

/** tfauth's options come first. From the first word that it does not own, nothing is touched. */
export function splitArguments(args: readonly string[]): { own: string[]; rest: string[] } {
  let at = 0;
  for (let word = args[0]; word !== undefined; word = args[at]) {
    const name = word.replace(/=.*/s, '');
    if (VALUE_OPTIONS.includes(word)) at += 2;
    else if (VALUE_OPTIONS.includes(name) || SWITCHES.includes(name)) at += 1;
    else break;
  }
  return { own: args.slice(0, at), rest: args.slice(at) };
}
