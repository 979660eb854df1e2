import { connect, createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import { createConnection } from 'node:net';
import type { Readable } from 'node:stream';

export interface Answer {
  readonly body: Buffer;
  readonly status: string;
  readonly message: string;
}

/** One gRPC call, whose messages stay encoded. */
export type Call = (path: string, request: Buffer) => Promise<Answer>;

export const EMPTY: Answer = { body: Buffer.alloc(5), status: '0', message: '' };
const [UNIMPLEMENTED, INTERNAL] = [12, 13];

const failure = (status: number, message: string): Answer => ({
  body: Buffer.alloc(0),
  status: String(status),
  message: encodeURIComponent(message),
});

/** Calls the provider that listens on a socket. */
export function connectGrpc(socket: string) {
  const options = { createConnection: () => createConnection(socket), maxSessionMemory: 256 };
  // Each call under way reports the error too.
  const session = connect('http://provider', options).on('error', () => {});

  const call: Call = async (path, request) => {
    const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc', te: 'trailers' };
    const stream = session.request(headers);
    const received: IncomingHttpHeaders = {};
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(received, more));
    stream.end(request);
    const body = await read(stream);
    if (!received['grpc-status']) throw new Error('The provider did not answer');
    return { body, status: String(received['grpc-status']), message: String(received['grpc-message'] ?? '') };
  };

  return { call, close: () => session.destroy() };
}

/** What Terraform takes for a provider. */
export function serveGrpc(answer: Call, onShutdown: () => void) {
  return createServer().on('stream', async (stream, headers) => {
    const path = String(headers[':path']);
    stream.on('error', () => {});
    // These two streams never end, and Terraform does without them.
    if (/^\/plugin\.GRPC(Broker|Stdio)\//.test(path)) return reply(stream, failure(UNIMPLEMENTED, path));
    if (path.endsWith('/Shutdown')) stream.on('close', onShutdown);
    try {
      reply(stream, await answer(path, await read(stream)));
    } catch (error) {
      reply(stream, failure(INTERNAL, `The lab failed: ${error}`));
    }
  });
}

/** `stream/consumers` takes longer than the call does, and would close the side that the answer needs. */
function read(stream: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    stream.on('data', (chunk) => chunks.push(chunk)).on('error', reject);
    for (const event of ['end', 'close']) stream.on(event, () => resolve(Buffer.concat(chunks)));
  });
}

function reply(stream: ServerHttp2Stream, { body, status, message }: Answer): void {
  if (stream.destroyed || stream.closed) return;
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status, 'grpc-message': message }));
  stream.end(body);
}
