import { once } from 'node:events';
import http from 'node:http';
import net, { type AddressInfo } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

/** A CONNECT proxy that leads the named hosts to loopback servers, and refuses every other. */
export async function startProxy(routes: ReadonlyMap<string, string>) {
  const sockets = new Set<Duplex>();
  const server = http.createServer((_request, response) => response.writeHead(403).end());
  server.on('connect', (request: http.IncomingMessage, client: Duplex) => {
    sockets.add(client);
    client.on('error', () => client.destroy()).on('close', () => sockets.delete(client));
    const target = routes.get(request.url?.replace(/:443$/, '') ?? '');
    if (!target) {
      client.end('HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n');
      return;
    }
    const upstream = net.connect(Number(new URL(target).port), '127.0.0.1');
    client.write('HTTP/1.1 200 Connection established\r\n\r\n');
    pipeline(client, upstream, client, () => upstream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
