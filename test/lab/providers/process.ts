import { connect, type IncomingHttpHeaders } from 'node:http2';
import { createConnection } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { startDaemon } from '../daemon.ts';

/** How Terraform started a provider. */
export interface Launch {
  readonly program: string;
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
}

export interface Answer {
  readonly body: Buffer;
  readonly status: string;
  readonly message: string;
}

export type ProviderProcess = ReturnType<typeof startProvider>;

/** A real provider, which takes gRPC calls on a socket in `sockets`. */
export function startProvider({ program, cwd, env }: Launch, sockets: string) {
  const daemon = startDaemon(program, [], cwd, { ...env, PLUGIN_UNIX_SOCKET_DIR: sockets });
  const connected = daemon.firstLine.then((handshake) => {
    const socket = handshake.split('|')[3];
    if (!socket) throw new Error(`${program} did not start:\n${daemon.log}`);
    const options = { createConnection: () => createConnection(socket), maxSessionMemory: 256 };
    // Each call under way reports the error too.
    return connect('http://provider', options).on('error', () => {});
  });

  async function call(path: string, request: Buffer): Promise<Answer> {
    const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
    const stream = (await connected).request(headers);
    const received: IncomingHttpHeaders = {};
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(received, more));
    stream.end(request);
    const body = await buffer(stream);
    if (!received['grpc-status']) throw new Error(`${program} did not answer:\n${daemon.log}`);
    return { body, status: String(received['grpc-status']), message: String(received['grpc-message'] ?? '') };
  }

  return { call, stop: daemon.stop };
}
