import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import net, { type Socket } from 'node:net';

export type Tunnel = Awaited<ReturnType<typeof startTunnel>>;

/** Forwards a loopback port to a URL's, as an SSH tunnel does. With `socks`, it is a SOCKS5 proxy for that URL. */
export async function startTunnel(target: string, { socks = false } = {}) {
  const { hostname, port: targetPort } = new URL(target);
  let isFrozen = false;
  const sockets = new Set<Socket>();
  const track = (socket: Socket) => {
    sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    return socket;
  };
  /** The hosts that SOCKS clients asked for. */
  const requested: string[] = [];
  const server = net.createServer(async (client) => {
    track(client);
    if (isFrozen) return;
    if (socks) requested.push(await acceptSocks(client).catch(() => ''));
    const upstream = track(net.connect(Number(targetPort), hostname));
    client.pipe(upstream).pipe(client);
  });
  const host = '127.0.0.1';
  const port = await listenBelowEphemeralPorts(server, host);

  return {
    url: `${socks ? 'socks5' : 'https'}://${host}:${port}`,
    requested,
    /** Takes new connections, and never answers. */
    freeze() {
      isFrozen = true;
    },
    /** Drops the connections, and refuses new ones. */
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
    async open(): Promise<void> {
      if (!server.listening) await once(server.listen(port, host), 'listening');
    },
  };
}

/** Takes a CONNECT request with no authentication, and gives its host. */
async function acceptSocks(client: Socket): Promise<string> {
  await once(client, 'data');
  client.write(Buffer.from([5, 0]));
  const [request] = await once(client, 'data');
  client.pause().write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
  return request[3] === 1 ? request.subarray(4, 8).join('.') : request.toString('latin1', 5, 5 + request[4]);
}

/** The system never hands out such a port, so no other test takes it while the tunnel is closed. */
async function listenBelowEphemeralPorts(server: net.Server, host: string): Promise<number> {
  const port = randomInt(10_000, 32_000);
  return once(server.listen(port, host), 'listening').then(
    () => port,
    () => listenBelowEphemeralPorts(server, host),
  );
}
