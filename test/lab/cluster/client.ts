import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { Authority } from '../certificates.ts';

/** Marks the lab's own requests, which are left out of what a test sees. */
export const LAB_AGENT = 'tfauth-lab';

export type Client = ReturnType<typeof createClient>;

/** The Kubernetes API as an administrator, or as the holder of `token`. */
export function createClient(url: string, authority: Authority) {
  // Tests poll, and a TLS handshake costs more than the request. The API server closes idle connections after 90 s.
  const reuse = { keepAlive: true, timeout: 20_000, ca: authority.cert };
  const admin = new https.Agent({ ...reuse, ...authority.client('lab-admin', ['system:masters']) });
  const bearer = new https.Agent(reuse);

  async function send(method: string, path: string, { body, token }: { body?: object; token?: string } = {}) {
    const headers = {
      'user-agent': LAB_AGENT,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const options = { method, headers, agent: token ? bearer : admin };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      https
        .request(url + path, options, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
    return { status: response.statusCode ?? 0, text: await text(response) };
  }

  async function call(method: string, path: string, body?: object) {
    const reply = await send(method, path, { body });
    if (reply.status === 404 && method === 'GET') return undefined;
    if (reply.status >= 300) throw new Error(`${method} ${path} gave ${reply.status}: ${reply.text}`);
    return JSON.parse(reply.text);
  }

  return {
    send,
    /** `undefined` when there is no such object. */
    get: (path: string) => call('GET', path),
    post: (path: string, body: object) => call('POST', path, body),
    put: (path: string, body: object) => call('PUT', path, body),
    patch: (path: string, body: object) => call('PATCH', path, body),
    delete: (path: string) => call('DELETE', path),
  };
}
