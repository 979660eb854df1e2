import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { KeyPair } from './certificates.ts';

export interface Request {
  readonly method: string;
  readonly url: URL;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: string;
}

export interface Reply {
  readonly status?: number;
  readonly headers?: Record<string, string>;
  /** Anything but a string or bytes is sent as JSON. */
  readonly body: unknown;
}

/** `hang` never answers; `reset` drops the connection. */
export type Outcome = Reply | 'hang' | 'reset';

export interface Server {
  readonly url: string;
  close(): Promise<void>;
}

/** An HTTP server on a free loopback port; HTTPS when given a key pair. */
export async function serve(
  handle: (request: Request) => Outcome | Promise<Outcome>,
  tls?: KeyPair,
): Promise<Server> {
  const scheme = tls ? 'https' : 'http';
  const server = tls ? https.createServer(tls) : http.createServer();
  // On a busy machine a client can pick an idle connection just as the server closes it.
  server.keepAliveTimeout = 0;
  server.on('request', async (incoming: http.IncomingMessage, response: http.ServerResponse) => {
    try {
      const { method = 'GET', headers } = incoming;
      const url = new URL(incoming.url ?? '/', `${scheme}://${headers.host}`);
      respond(response, await handle({ method, url, headers, body: (await buffer(incoming)).toString() }));
    } catch (error) {
      respond(response, { status: 500, body: `The lab failed: ${error}` });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `${scheme}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function respond(response: http.ServerResponse, outcome: Outcome): void {
  if (outcome === 'hang') return;
  if (outcome === 'reset') {
    response.destroy();
    return;
  }
  const { status = 200, headers, body } = outcome;
  const isText = typeof body === 'string' || body instanceof Uint8Array;
  response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', ...headers });
  response.end(isText ? body : JSON.stringify(body));
}
