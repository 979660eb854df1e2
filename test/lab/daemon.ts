import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { FRUGAL_GO } from './programs/frugal.ts';

export interface Daemon {
  readonly hasExited: boolean;
  /** The end of what it printed. */
  readonly log: string;
  /** Of its stdout. It is empty if the process ends without one. */
  readonly firstLine: Promise<string>;
  signal(signal: NodeJS.Signals): void;
  stop(): Promise<void>;
}

// The pipe on stdin closes however the test process ends, and the watcher then ends its own process group.
const TIED_TO_PARENT = 'exec 3<&0; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@"';

// A server that lives through many tests grows to its limit, and a dozen run at once.
const SERVER_ENV = { ...FRUGAL_GO, GOMEMLIMIT: '350MiB' };

/** A server process that cannot outlive the tests. */
export function startDaemon(
  program: string,
  args: readonly string[],
  cwd: string,
  env: NodeJS.ProcessEnv = SERVER_ENV,
): Daemon {
  const child = spawn('/bin/sh', ['-c', TIED_TO_PARENT, 'sh', program, ...args], {
    cwd,
    env,
    detached: true,
  });
  const closed = once(child, 'close');
  const daemon = {
    hasExited: false,
    log: '',
    firstLine: new Promise<string>((resolve) => {
      createInterface(child.stdout)
        .once('line', resolve)
        .once('close', () => resolve(''));
    }),
    signal: (signal: NodeJS.Signals) => void child.kill(signal),
    async stop() {
      child.kill('SIGKILL');
      await closed;
    },
  };
  child.stderr.on('data', (chunk) => {
    daemon.log = (daemon.log + chunk).slice(-2000);
  });
  child.on('close', () => {
    daemon.hasExited = true;
  });
  return daemon;
}
