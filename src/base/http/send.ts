import type http from 'node:http';
import type { Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { TfauthError } from '../errors.ts';

/** How to reach a host: through which proxy, and whom to trust. */
export interface Route {
  readonly proxy?: string | undefined;
  /** PEM certificates that replace the default roots. */
  readonly ca?: string | undefined;
  readonly insecure?: boolean | undefined;
  readonly serverName?: string | undefined;
  readonly clientCertificate?: { readonly cert: string; readonly key: string } | undefined;
}

export interface HttpRequest {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string | string[]>>;
  readonly body?: string | undefined;
  readonly route: Route;
  readonly signal: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: string;
}

const MAX_BODY_BYTES = 8 * 1024 * 1024;

/** Sends one request. Redirects are not followed, so a credential goes only where it was sent. */
export async function send(url: URL, request: HttpRequest): Promise<HttpResponse> {
  const { method = 'GET', headers, body, route, signal } = request;
  const agent = await agentFor(url, route, signal);
  const client = await clientFor(url);
  let giveUp = () => {};
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    // Node ignores the signal while a request waits for a proxy's socket.
    giveUp = () => reject(signal.reason);
    signal.addEventListener('abort', giveUp);
    client.request(url, { method, headers, agent, signal }, resolve).on('error', reject).end(body);
  }).finally(() => signal.removeEventListener('abort', giveUp));
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw new TfauthError(`${url.host} sent a reply of more than 8 MiB`);
    chunks.push(chunk);
  }
  return {
    status: response.statusCode ?? 0,
    headers: response.headers,
    body: Buffer.concat(chunks).toString(),
  };
}

async function agentFor(url: URL, route: Route, signal?: AbortSignal): Promise<http.Agent> {
  const tls: ConnectionOptions = {
    rejectUnauthorized: !route.insecure,
    ...trusting(route.ca),
    ...(route.serverName && { servername: route.serverName }),
    ...route.clientCertificate,
  };
  if (!route.proxy) return new (await clientFor(url)).Agent(tls);

  const agent = await proxyAgent(route.proxy, route.ca, signal);
  const { checkServerIdentity } = await import('node:tls');
  // The agents leave an IP address out of the handshake, and Node would then check the proxy's name.
  const name = route.serverName || url.hostname.replace(/^\[|\]$/g, '');
  tls.checkServerIdentity = (_, certificate) => checkServerIdentity(name, certificate);
  // The agent's own options cover the hop to the proxy only.
  const connect = agent.connect.bind(agent);
  agent.connect = async (request, options) =>
    allowingUnread(await connect(request, { ...options, ...tls } as typeof options));
  return agent;
}

/**
 * Node 26 fails a request whose socket has unread data, to guard connections that it reuses. A tunnel is new, and
 * its data is the server's half of the TLS handshake, which a near proxy delivers before the request has the socket.
 */
function allowingUnread(socket: Socket): Socket {
  Object.assign((socket as { _handle?: object })._handle ?? {}, { hasPendingRead: undefined });
  return socket;
}

/** Go trusts any certificate that it is given, and OpenSSL by default only one that has signed itself. */
function trusting(ca: string | undefined): ConnectionOptions {
  return ca ? { ca, allowPartialTrustChain: true } : {};
}

async function proxyAgent(proxy: string, ca: string | undefined, signal: AbortSignal | undefined) {
  if (!/^socks5h?:/i.test(proxy))
    return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, { ...trusting(ca), signal });
  // Go always leaves names for the proxy to resolve, which this library does only for `socks5h`.
  const { SocksProxyAgent } = await import('socks-proxy-agent');
  return new SocksProxyAgent(proxy.replace(/^\w+/, 'socks5h'));
}

/** The module is loaded on first use, since most runs make no request at all. */
async function clientFor(url: URL) {
  return (await (url.protocol === 'https:' ? import('node:https') : import('node:http'))).default;
}
