import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import { join as shellJoin } from 'shlex';
import { until } from '../until.ts';

export interface RunOptions {
  readonly cwd?: string;
  /** Added to the project's; `undefined` removes a variable. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** All of stdin. By default it is empty. */
  readonly input?: string;
  /** Keeps stdin open for `write`. */
  readonly interactive?: boolean;
  /** Runs in a real 80-column terminal, where both streams arrive as stdout and `\x03` is Ctrl-C. */
  readonly terminal?: boolean;
  /** Makes file permissions count even when the tests run as root. */
  readonly unprivileged?: boolean;
}

export interface Result {
  readonly exitCode: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
  /** Both streams as they arrived, without colour. */
  readonly output: string;
}

/** Await it for the result, or steer it first. A failing exit code is a result, not an error. */
export interface Run extends Promise<Result> {
  readonly command: string;
  /** The leader of a process group of its own. */
  readonly child: ChildProcessWithoutNullStreams;
  output(): string;
  write(text: string): void;
  /** Waits for some text in the output, or for any condition. Fails if the run ends first. */
  until(event: string | RegExp | (() => unknown)): Promise<void>;
  /** Kills it and all that it started. */
  stop(): Promise<void>;
}

/** Terraform says this only when the machine is slow, so two equal runs could differ by it. */
const SLOW_LOCK = /^(?:Acquiring|Releasing) state lock\. This may take a few moments\.\.\.\r?\n/gm;

export function startRun(words: readonly string[], options: RunOptions): Run {
  const [program = '', ...args] = wrap(words, options);
  const child = spawn(program, args, { cwd: options.cwd, env: options.env, detached: true });
  const command = shellJoin([...words]);
  const text = { stdout: '', stderr: '', both: '' };
  const output = () => stripVTControlCharacters(text.both).replace(SLOW_LOCK, '');
  let hasEnded = false;

  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (chunk: string) => {
      text[stream] += chunk;
      text.both += chunk;
    });
  }
  // A program need not read its input.
  child.stdin.on('error', () => {});
  if (options.input) child.stdin.write(options.input);
  if (!options.interactive && !options.terminal) child.stdin.end();

  const result = new Promise<Result>((resolve, reject) => {
    child.on('error', reject).on('close', (exitCode, signal) => {
      hasEnded = true;
      resolve({
        exitCode,
        signal,
        stdout: text.stdout.replace(SLOW_LOCK, ''),
        stderr: text.stderr,
        output: output(),
      });
    });
  });

  return Object.assign(result, {
    command,
    child,
    output,
    write: (input: string) => void child.stdin.write(input),

    async until(event: Parameters<Run['until']>[0]) {
      const awaited = typeof event === 'function' ? 'the awaited event' : `printing ${event}`;
      await until(async () => {
        const wasOver = hasEnded;
        if (typeof event === 'function' ? await event() : contains(output(), event)) return true;
        if (wasOver) throw new Error(`"${command}" ended before ${awaited}:\n${output()}`);
        return false;
      });
    },

    async stop() {
      if (hasEnded || child.pid === undefined) return;
      killFamily(child.pid);
      child.stdout.destroy();
      child.stderr.destroy();
      await result;
    },
  });
}

function contains(text: string, wanted: string | RegExp): boolean {
  return typeof wanted === 'string' ? text.includes(wanted) : wanted.test(text);
}

function wrap(words: readonly string[], { terminal, unprivileged, env }: RunOptions): string[] {
  const dropsRights = unprivileged && process.getuid?.() === 0;
  // `isolate` sets this to the process that holds the project's network namespace.
  const holder = env?.LAB_NETWORK_PID;
  const command = [
    ...(holder ? ['nsenter', `--target=${holder}`, '--user', '--net', '--preserve-credentials'] : []),
    ...(dropsRights ? ['setpriv', '--bounding-set=-dac_override'] : []),
    ...words,
  ];
  if (!terminal) return command;
  const line = `stty cols 80 rows 24; export TERM=xterm-256color; exec ${shellJoin(command)}`;
  return process.platform === 'linux'
    ? ['script', '--quiet', '--return', '--flush', '--command', line, '/dev/null']
    : ['script', '-q', '/dev/null', 'sh', '-c', line];
}

/** A process group and its descendants, which may have left the group. */
function killFamily(leader: number): void {
  const table = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'pgid='], { encoding: 'utf8' });
  const rows = table.split('\n').map((row) => row.trim().split(/\s+/).map(Number));
  const family = new Set([leader]);
  for (const member of family) {
    for (const [pid, parent, group] of rows)
      if (pid && (parent === member || group === member)) family.add(pid);
  }
  for (const pid of family) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It ended by itself meanwhile.
    }
  }
}
