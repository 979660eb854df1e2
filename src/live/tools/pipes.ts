import { readFileSync, statSync } from 'node:fs';
import { orUndefined } from '../../base/errors.ts';

const DESCRIPTOR = /^\/(?:dev\/stdin|(?:dev|proc\/self)\/fd\/(\d+))$/;
/** The highest descriptor that every shell can redirect. */
const PORTABLE = 9;

interface Drained {
  readonly bytes: Buffer;
  readonly descriptor: number;
  /** The path under which the program finds the content again. */
  readonly place: string;
}

/** Reads the pipes that a call names, and can hand their content back as pipes, so that none of it reaches a file. */
export class Pipes {
  readonly #drained = new Map<string, Drained>();
  readonly #free: number[];
  readonly #stdin: number | undefined;

  /** The shim has moved the caller's stdin to the first of the free descriptors, for this process alone. */
  constructor(
    free: readonly number[],
    private readonly isBash: boolean,
  ) {
    this.#free = [...free];
    [this.#stdin] = free;
  }

  /** Returns undefined, having read nothing, if the path is no pipe or its content could not be handed back. */
  read(path: string): string | undefined {
    const match = DESCRIPTOR.exec(path);
    if (!match && !orUndefined(() => statSync(path).isFIFO())) return undefined;
    const own = match ? Number(match[1] ?? 0) : undefined;
    // A descriptor that the caller has not opened may be one of Node's.
    if (own !== undefined && this.#free.includes(own)) return undefined;
    const staysInPlace = own !== undefined && (this.isBash || own <= PORTABLE);
    const descriptor = staysInPlace ? own : this.#free.shift();
    if (descriptor === undefined) return undefined;
    const bytes =
      this.#drained.get(path)?.bytes ??
      orUndefined(() => readFileSync(own === 0 ? `/dev/fd/${this.#stdin}` : path));
    if (!bytes) return undefined;
    this.#drained.set(path, { bytes, descriptor, place: staysInPlace ? path : `/dev/fd/${descriptor}` });
    return bytes.toString();
  }

  placeOf(path: string): string {
    return this.#drained.get(path)?.place ?? path;
  }

  /** Shell code that fills each pipe again, from a here-document. */
  refills(): Buffer[] {
    return [...this.#drained.values()].flatMap(({ bytes, descriptor }) => {
      let end = 'TFAUTH_END';
      while (bytes.includes(end)) end += '_';
      const lineBreak = bytes.length === 0 || bytes.at(-1) === 0x0a ? '' : '\n';
      return [Buffer.from(`exec ${descriptor}<<'${end}'\n`), bytes, Buffer.from(`${lineBreak}${end}\n`)];
    });
  }
}
