import { connect } from 'node:net';
import { parseJson } from '../json.ts';

/** Where a channel (a local socket of a tfauth process) listens, and the key that it requires. */
export interface ChannelAddress {
  readonly path: string;
  readonly key: string;
}

/** Sends one JSON request to a channel of another tfauth process, and reads its one reply. */
export function ask({ path, key }: ChannelAddress, request: unknown, signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    let reply = '';
    connect({ path, signal })
      .setEncoding('utf8')
      .on('data', (text: string) => {
        reply += text;
      })
      .on('error', reject)
      .on('close', () => (reply.endsWith('\n') ? resolve(parseJson(reply)) : reject(new Error('no reply'))))
      .write(`${JSON.stringify({ key, request })}\n`);
  });
}
