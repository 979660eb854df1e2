import { fstatSync } from 'node:fs';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { execa, type Options } from 'execa';
import { SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { currentGuest } from '../../base/process/guest.ts';
import type { CommandLine } from '../command-line/arguments.ts';
import { recordOutput, wrappedProgram } from './action-wrapper.ts';
import { ignoringHangUp } from './hang-up.ts';
import { type Consumer, openPipes, watchOver } from './pipes.ts';
import type { SignalRelay } from './signals.ts';
import { limitTime } from './time-limit.ts';

export interface ChildOptions extends CommandLine {
  readonly binary: string;
  readonly relay: SignalRelay;
  /** Text for the stdin of a call of tfauth's own. The user's command has none, and shares tfauth's stdin. */
  readonly input?: string | undefined;
  /** Without a consumer, the child shares tfauth's stream. */
  readonly stdout?: Consumer | undefined;
  /** With the same consumer as for stdout, the two share one pipe and so keep their order. */
  readonly stderr?: Consumer | undefined;
  /** Lets the child outlive a closed terminal for long enough to save state, where the system allows. */
  readonly surviveHangUp?: boolean;
  /** Milliseconds after which the child is ended, by force if need be. */
  readonly timeout?: number | undefined;
}

/** How long the output of a call of tfauth's own may stay open after its process exits. */
const OUTPUT_GRACE = 5 * SECOND;

/** Runs a program to its end and gives its exit code, as a shell would. */
export async function runChild(options: ChildOptions): Promise<number> {
  const { args, env, relay, input, timeout } = options;
  const guest = currentGuest();
  // By then its folder is the worker's, and its descriptors may be another guest's.
  guest?.ended.throwIfAborted();
  const wrapped = wrappedProgram(options.binary, env);
  const binary = wrapped?.path ?? options.binary;
  const [stdout, stderr] = (['stdout', 'stderr'] as const).map((stream) =>
    wrapped && input === undefined ? recordOutput(stream, options[stream]) : options[stream],
  );
  const named = namedDescriptors(options);
  const consumers = [...new Set([stdout, stderr])].filter((consumer) => consumer !== undefined);
  const pipes = openPipes(consumers.length);
  const pipeFor = (consumer: Consumer | undefined) => consumer && pipes[consumers.indexOf(consumer)];
  const outputs = [stdout, stderr].map((each, at) =>
    each ? (pipeFor(each)?.input ?? 'pipe') : (guest?.outputs[at] ?? 'inherit'),
  );

  const [file = binary, ...words] = [
    ...(options.surviveHangUp ? ignoringHangUp(binary) : []),
    binary,
    ...args,
  ];
  const child = execa(file, words, {
    env,
    extendEnv: false,
    ...(input === undefined ? {} : { input }),
    // execa's types allow no descriptor above 9.
    stdio: [input === undefined ? 'inherit' : 'pipe', ...outputs, ...named] as unknown as Stdio,
    buffer: false,
    reject: false,
    // execa would otherwise kill Terraform while it is saving state.
    cleanup: false,
    forceKillAfterDelay: false,
  });
  if (child.pid) guest?.children.add(child.pid);
  const ended = relay.supervise(() => child, input === undefined);
  const stopWatchdog = watchOver(pipes, child.pid, relay.interrupted);
  const cancelLimit = timeout && child.pid ? limitTime(child.pid, timeout) : undefined;
  const streams = [child.stdout, child.stderr, ...pipes.map(({ output }) => output)];
  if (input !== undefined) child.once('exit', () => closeLater(streams));
  const [result] = await Promise.all([
    ended.finally(stopWatchdog),
    drain(child.stdout, stdout),
    drain(child.stderr, stderr),
    ...consumers.map((consumer) => drain(pipeFor(consumer)?.output, consumer)),
  ]).finally(cancelLimit);
  if (result.signal) return 128 + constants.signals[result.signal];
  if (result.exitCode === undefined)
    throw new TfauthError(`cannot run ${binary}: ${result.code ?? 'it did not start'}`);
  return result.exitCode;
}

type Stdio = NonNullable<Options['stdio']>;

function drain(stream: Readable | null | undefined, consume: Consumer | undefined): Promise<void> {
  if (!stream || !consume) return Promise.resolve();
  let pending: Promise<void> | void;
  stream.on('data', (chunk: Buffer) => {
    pending = consume(chunk);
    if (!pending) return;
    stream.pause();
    void pending.then(() => stream.resume());
  });
  return new Promise((resolve) => stream.once('close', () => resolve(pending)));
}

/** A wrapper may leave a process behind that holds the pipes open. What is in them is still read first. */
function closeLater(streams: readonly (Readable | null)[]): void {
  const close = () => {
    for (const stream of streams) stream?.destroy();
  };
  setTimeout(() => setImmediate(close), OUTPUT_GRACE).unref();
}

/** Node keeps inherited descriptors from a child, which would break `-var-file=<(sops -d secrets)`. */
function namedDescriptors({ args, env }: CommandLine): (number | 'ignore')[] {
  const variables = Object.entries(env).filter(([name]) => name.startsWith('TF_'));
  const text = [...args, ...variables.map(([, value]) => value)].join(' ');
  const named = [...text.matchAll(/\/(?:dev|proc\/self)\/fd\/(\d{1,3})\b/g)].map(([, fd]) => Number(fd));
  const open = named.filter(isOpen);
  return Array.from({ length: Math.max(2, ...open) - 2 }, (_, at) =>
    open.includes(at + 3) ? at + 3 : 'ignore',
  );
}

function isOpen(fd: number): boolean {
  try {
    return Boolean(fstatSync(fd));
  } catch {
    return false;
  }
}
