import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { orUndefined } from '../../base/errors.ts';
import { ask } from '../../base/ipc/client.ts';
import { shellWord } from '../../base/shell.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE } from '../protocol.ts';
import { GRAMMARS, type Option, PROGRAMS, parseToolCommand } from './command-line.ts';
import type { CallReply, CallRequest, GivenFile } from './messages.ts';
import { Pipes } from './pipes.ts';

/** The private kubeconfig stands for these. */
const REPLACED: readonly Option[] = ['token', 'kubeconfig'];

/**
 * `tfauth tool-call`: reads a call of kubectl or helm from `bin/shim/tool`, and prints the shell code that changes
 * it. With no output, the call goes on as it is.
 */
export async function runToolCall(): Promise<number> {
  const { env } = process;
  const [name, pid, free = '', bash, ...words] = readFileSync(0, 'utf8').split('\0').slice(0, -1);
  const program = PROGRAMS.find((each) => each === name);
  const parsed = program && parseToolCommand(program, words, env);
  if (!program || !parsed) return 0;
  const { command, operands, options, flags } = parsed;
  const { variables } = GRAMMARS[program];
  const cwd = process.cwd();
  const pipes = new Pipes(free.split(',').map(Number), Boolean(bash));

  const read = (path: string): GivenFile | undefined => {
    const piped = pipes.read(path);
    const text = piped ?? textOf(path);
    // The path is not tidied, because `..` after a symbolic link is for the system to resolve.
    const whole = isAbsolute(path) ? path : `${cwd}/${path}`;
    return text === undefined ? undefined : { path: whole, text, isPiped: piped !== undefined };
  };
  const listed = (env.KUBECONFIG || `${env.HOME}/.kube/config`).split(':').filter(Boolean);
  const paths = options.kubeconfig ? [options.kubeconfig] : [...new Set(listed)];
  const files = paths.map(read);
  const ca = options.ca ? textOf(options.ca) : undefined;
  // The program skips a file that is missing from the list, and reports any other that it cannot read.
  const isMissing = (path: string) => !options.kubeconfig && !orUndefined(() => statSync(path));
  const isComplete = paths.every((path, at) => files[at] || isMissing(path)) && (!options.ca || ca);

  const kubeconfigs = files.filter((file) => file !== undefined);
  const call: CallRequest = {
    program,
    command,
    operands,
    options,
    pid: Number(pid),
    env,
    cwd,
    kubeconfigs,
    ca,
  };
  const server = { path: env[BROKER_VARIABLE] ?? '', key: env[BROKER_KEY_VARIABLE] ?? '' };
  const reply = (isComplete ? await ask(server, { call }).catch(() => null) : null) as CallReply;

  // The shell keeps its own copy of each word, which need not be UTF-8.
  const kept = words.map((_, at) => `"\${${at + 1}}"`);
  const changed: Record<string, string> = { ...reply };
  for (const { value, places } of flags.filter(({ option }) => REPLACED.includes(option))) {
    const last = places.at(-1) ?? 0;
    const moved = pipes.placeOf(value);
    if (reply) for (const at of places) kept[at] = '';
    else if (moved !== value) kept[last] = shellWord(words[last]?.slice(0, -value.length) + moved);
  }
  const places = env.KUBECONFIG?.split(':')
    .map((path) => pipes.placeOf(path))
    .join(':');
  if (!reply && places && places !== env.KUBECONFIG) changed.KUBECONFIG = places;
  const code = [
    `set -- ${kept.join(' ')}`,
    reply && variables.token ? `unset ${variables.token}` : '',
    ...Object.entries(changed).map(([variable, value]) => `export ${variable}=${shellWord(value)}`),
  ];
  writeFileSync(1, Buffer.concat([Buffer.from(`${code.join('\n')}\n`), ...(reply ? [] : pipes.refills())]));
  return 0;
}

/** Reads a file that the program can read again. `/dev/null` is a common way to say that there is no kubeconfig. */
function textOf(path: string): string | undefined {
  if (path === '/dev/null') return '';
  if (/^\/(dev\/(stdin|fd\/)|proc\/)/.test(path)) return undefined;
  return orUndefined(() => (statSync(path).isFile() ? readFileSync(path, 'utf8') : undefined));
}
