import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Server, type Socket } from 'node:net';
import type { Lab } from './lab.ts';
import type { Project } from './project/index.ts';

const IN_NEW_NETWORK = ['-rn', 'sh', '-c', 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', 'sh'];

export const CAN_ISOLATE = spawnSync('unshare', [...IN_NEW_NETWORK, 'true']).status === 0;

/** Opens each port that it is sent, and hands the socket back. A socket stays in its namespace whoever holds it. */
const HOLDER = `process.on('message', (port) => {
  const server = require('node:net').createServer();
  server.listen(port, '127.0.0.1', () => process.send(port, server, () => server.close()));
});`;

/**
 * Puts the project's later commands in a network namespace of their own. A provider with no host dials
 * `localhost:80`, which is refused there whatever this machine runs. Only the loopback ports that the project's
 * environment names now, and those of `urls`, lead out.
 */
export async function isolate(lab: Pick<Lab, 'defer'>, project: Project, ...urls: string[]): Promise<void> {
  if (!CAN_ISOLATE) throw new Error('This test needs `unshare -rn` and `ip`, for a network namespace');
  const holder = spawn('unshare', [...IN_NEW_NETWORK, process.execPath, '-e', HOLDER], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  lab.defer(() => holder.kill('SIGKILL'));
  const named = [...Object.values(project.env), ...urls]
    .join(' ')
    .matchAll(/(?:127\.0\.0\.1|localhost):(\d+)/g);
  const ports = new Set([project.env.LAB_RELAY_PORT, ...[...named].map(([, port]) => port)].map(Number));
  for (const port of [...ports].filter((each) => each > 1024)) {
    holder.send(port);
    const [, server] = await once(holder, 'message');
    lab.defer(forward(server, port));
  }
  project.env.LAB_NETWORK_PID = String(holder.pid);
}

function forward(server: Server, port: number): () => void {
  const sockets = new Set<Socket>();
  server.on('connection', (inside) => {
    const outside = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [inside, outside],
      [outside, inside],
    ]) {
      sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
    }
    // A server that has stopped must refuse connections inside too.
    outside.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code === 'ECONNREFUSED' && server.listening) server.close();
    });
  });
  return () => {
    if (server.listening) server.close();
    for (const socket of sockets) socket.destroy();
  };
}
