import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { entryPoint } from '../../base/assets.ts';
import type { Environment } from '../../base/environment.ts';
import { orUndefined } from '../../base/errors.ts';
import { runSystemProgram } from '../../terraform/process/hang-up.ts';
import { WORKER_DESCRIPTORS, WORKER_SUBCOMMAND } from '../protocol.ts';

export interface StartedWorker {
  /** Resolves when the worker has finished its commands and exited. */
  stop(): Promise<void>;
}

/**
 * Starts the process that runs the units' commands. Shims can call at once, since the pipe keeps their requests.
 * Returns undefined where that cannot be done, and each unit then starts a tfauth of its own.
 */
export function startWorker(folder: string, env: Environment): StartedWorker | undefined {
  if (process.platform !== 'linux') return undefined;
  const requests = orUndefined(() => {
    mkdirSync(folder);
    runSystemProgram(['mkfifo', join(folder, 'requests')]);
    return openSync(join(folder, 'requests'), 'r+');
  });
  if (requests === undefined) return undefined;
  const worker = spawn(process.execPath, [entryPoint, WORKER_SUBCOMMAND, folder], {
    cwd: '/',
    env,
    stdio: ['inherit', 'ignore', 'inherit', requests, 'pipe'],
  });
  closeSync(requests);
  const ended = new Promise<void>((resolve) => worker.once('exit', resolve).once('error', () => resolve()));
  orUndefined(() => writeFileSync(join(folder, 'pid'), `${worker.pid}\n`));
  return {
    stop() {
      worker.stdio[WORKER_DESCRIPTORS.parent]?.destroy();
      return ended;
    },
  };
}
