import { fstatSync } from 'node:fs';
import { isatty } from 'node:tty';
import { currentGuest } from './guest.ts';

/** A reader that goes away, as `head` does, must not end tfauth while Terraform is running. */
export function survivePipeErrors(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
}

/** Resolves when all that was written has left this process. */
export async function flushed(): Promise<void> {
  const busy = [process.stdout, process.stderr].filter(
    (stream) => stream.writableLength > 0 && !stream.destroyed,
  );
  await Promise.all(busy.map((stream) => new Promise((resolve) => stream.write('', resolve))));
}

/** Whether stdout and stderr go to the same place, as after `2>&1` or at a terminal. */
export function outputsAreJoined(): boolean {
  const [stdout, stderr] = (currentGuest()?.outputs ?? [1, 2]).map((fd) => fstatSync(fd, { bigint: true }));
  return stdout?.dev === stderr?.dev && stdout?.ino === stderr?.ino;
}

/** Detects nohup by its streams (no terminal, output to a file), since Node resets an ignored SIGHUP at start-up. */
export function isInBackground(): boolean {
  if (process.platform === 'win32' || [0, 1, 2].some(isatty)) return false;
  const stdout = fstatSync(1);
  return stdout.isFile() || stdout.isCharacterDevice();
}
