import type { Readable } from 'node:stream';

/** Calls `take` with each whole line. It spares a run the loading of `node:readline`. */
export function onLines(stream: Readable, take: (line: string) => unknown): void {
  let rest = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) take(line);
  });
}
