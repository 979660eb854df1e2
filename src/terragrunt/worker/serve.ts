/**
 * A stack's worker runs its units' commands, so that no unit has to start Node. A shim makes two named pipes beside
 * the worker's, PID.answer and PID.signals, and writes "PID COUNT" to the worker's. The worker removes the two, reads
 * the command from /proc, and answers "exit CODE" at its end, or "declined" for the shim to start tfauth itself.
 */

import { EventEmitter, once, setMaxListeners } from 'node:events';
import { closeSync, constants, fstatSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { orUndefined } from '../../base/errors.ts';
import { onLines } from '../../base/ipc/lines.ts';
import { flushed } from '../../base/process/stdio.ts';
import { WORKER_DESCRIPTORS } from '../protocol.ts';
import { type Call, readCall, SHIMS_OUTPUTS } from './caller.ts';
import { Guests, type Visit } from './guests.ts';
import { hasRoom } from './room.ts';

/** Runs a command to its end, reports any failure, and gives the exit code. */
type Run = (args: readonly string[]) => Promise<number>;

const { O_RDONLY, O_WRONLY, O_NONBLOCK, O_DIRECTORY } = constants;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** The descriptor at which bin/shim/sh holds PID.signals. */
const SHIMS_END = 9;

/** Serves shims until the stack's tfauth has ended or been killed, and the last command has ended too. */
export async function serveUnits(folder: string, run: Run): Promise<number> {
  const worker = new Worker(folder, run);
  const requests = new Socket({ fd: WORKER_DESCRIPTORS.requests, writable: false });
  onLines(requests, (line) => {
    const [, pid, count] = /^(\d+) (\d+)$/.exec(line) ?? [];
    if (pid) worker.serve(Number(pid), Number(count));
  });
  const parent = new Socket({ fd: WORKER_DESCRIPTORS.parent, writable: false });
  await once(parent.resume(), 'close').catch(() => {});
  await worker.idle();
  return 0;
}

class Worker {
  readonly #guests = new Guests();
  readonly #running = new Set<Promise<void>>();
  #count = 0;

  constructor(
    private readonly folder: string,
    private readonly run: Run,
  ) {
    setMaxListeners(0);
    process.setMaxListeners(0);
    // A signal to the group must not end the worker between two commands.
    for (const signal of STOP_SIGNALS) process.on(signal, () => {});
  }

  serve(pid: number, count: number): void {
    const served = this.#serve(pid, count).finally(() => this.#running.delete(served));
    this.#running.add(served);
  }

  async idle(): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }

  async #serve(pid: number, count: number): Promise<void> {
    const held = new Descriptors();
    const pipes = ['answer', 'signals'].map((name) => join(this.folder, `${pid}.${name}`));
    const [answerPath = '', signalsPath = ''] = pipes;
    const answer = orUndefined(() => held.open(answerPath, O_WRONLY | O_NONBLOCK));
    const admitted = orUndefined(() => this.#admit(pid, count, signalsPath, held));
    for (const path of pipes) rmSync(path, { force: true });
    let reply = 'declined';
    try {
      if (admitted && answer !== undefined) {
        reply = 'exit 1';
        reply = `exit ${await this.#host(admitted, held)}`;
      }
    } finally {
      // A shell's `read` that times out just as a line arrives may lose the start of it.
      if (answer !== undefined) orUndefined(() => writeSync(answer, `${reply}\n${reply}\n`));
      held.close();
    }
  }

  /** Opens all that the command needs, so that it can still be declined if any of it fails. */
  #admit(pid: number, count: number, signalsPath: string, held: Descriptors): Admitted | undefined {
    if (!hasRoom(this.#running.size)) return undefined;
    const signals = held.open(signalsPath, O_RDONLY | O_NONBLOCK);
    // In another PID namespace the shim's number is not the one that /proc knows it by.
    const [theirs, ours] = [statSync(`/proc/${pid}/fd/${SHIMS_END}`), fstatSync(signals)];
    const call = theirs.ino === ours.ino && theirs.dev === ours.dev && readCall(pid, count);
    if (!call) return undefined;
    const outputs = () =>
      SHIMS_OUTPUTS.map((fd) => held.open(`/proc/${pid}/fd/${fd}`, O_WRONLY)) as [number, number];
    // The worker's writes must not block, and a child's must, so each gets descriptors of its own.
    const [forWorker, forChildren] = [outputs(), outputs()];
    const folder = held.open(`/proc/${pid}/cwd`, O_RDONLY | O_DIRECTORY);
    return { ...call, signals, forWorker, forChildren, folder };
  }

  async #host(admitted: Admitted, held: Descriptors): Promise<number> {
    const ended = new AbortController();
    const output = (fd: number) => held.stream(fd, { readable: false });
    const guest: Visit = {
      id: ++this.#count,
      signals: new EventEmitter(),
      children: new Set(),
      ended: ended.signal,
      outputs: admitted.forChildren,
      folder: `/proc/self/fd/${admitted.folder}`,
      env: { ...admitted.env },
      stdout: output(admitted.forWorker[0]),
      stderr: output(admitted.forWorker[1]),
    };
    const deliver = (signal: string) => {
      if (ended.signal.aborted) return;
      // The command may not be listening yet.
      if (!this.#guests.as(guest, () => guest.signals.emit(signal))) setTimeout(deliver, 10, signal);
    };
    const fromShim = held.stream(admitted.signals, { writable: false });
    onLines(fromShim, (line) => STOP_SIGNALS.some((signal) => signal === line) && deliver(line));
    // The shim was killed, and nobody waits for the command any more.
    fromShim.once('close', () => deliver('SIGINT'));
    for (const signal of STOP_SIGNALS) process.on(signal, deliver);
    try {
      return await this.#guests.as(guest, () => this.run(admitted.args).finally(flushed));
    } finally {
      for (const signal of STOP_SIGNALS) process.off(signal, deliver);
      this.#guests.as(guest, () => ended.abort());
    }
  }
}

interface Admitted extends Call {
  readonly signals: number;
  readonly folder: number;
  readonly forWorker: readonly [number, number];
  readonly forChildren: readonly [number, number];
}

/** The descriptors that are open for one command. Terragrunt waits until the last one on its pipes is closed. */
class Descriptors {
  readonly #closers = new Map<number, () => void>();

  open(path: string, flags: number): number {
    const fd = openSync(path, flags);
    this.#closers.set(fd, () => closeSync(fd));
    return fd;
  }

  stream(fd: number, direction: { readable: false } | { writable: false }): Socket {
    const socket = new Socket({ fd, ...direction }).on('error', () => {});
    this.#closers.set(fd, () => socket.destroy());
    return socket;
  }

  close(): void {
    for (const close of this.#closers.values()) close();
  }
}
