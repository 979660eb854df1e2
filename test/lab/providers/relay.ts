import { once } from 'node:events';
import type { Http2Session } from 'node:http2';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { basename, join } from 'node:path';
import { serveGrpc } from './grpc.ts';
import { keepProviders } from './kept.ts';
import { startOnDemand } from './on-demand.ts';
import type { Launch } from './process.ts';

export const KEPT = ['aws', 'azurerm', 'google'];
export const ON_DEMAND = ['helm', 'kubectl', 'kubernetes'];

/**
 * Terraform starts a provider up to five times in a command. Here it starts a script instead, and the relay
 * passes its calls on to a real provider. `sharedFolder` is for the providers that outlive the project.
 */
export async function startRelay(sockets: string, sharedFolder?: string) {
  const kept = keepProviders(sockets);
  const scripts = new Set<Socket>();
  let served = 0;

  async function serve(script: Socket): Promise<void> {
    const launch = await readLaunch(script);
    const isOnDemand = ON_DEMAND.some((name) => basename(launch.program).includes(`-${name}_`));
    const { protocol, answer } =
      sharedFolder && isOnDemand
        ? await startOnDemand(launch, script, sharedFolder)
        : { protocol: '5', answer: kept.answerFor(launch, script) };
    if (script.destroyed) return;

    const sessions: Http2Session[] = [];
    const grpc = serveGrpc(answer, () => script.end()).on('session', (session) => sessions.push(session));
    script.on('close', () => {
      grpc.close();
      for (const session of sessions) session.destroy();
    });
    // Unlike a port, a socket can be reached from another network namespace.
    const socket = join(sockets, `grpc-${served++}`);
    await once(grpc.listen(socket), 'listening');
    script.write(`1|${protocol}|unix|${socket}|grpc|\n`);
  }

  const server = createServer((script) => {
    scripts.add(script);
    script.on('error', () => {}).on('close', () => scripts.delete(script));
    // Terraform shows a line that is no handshake in its error.
    serve(script).catch((error) => script.end(`The lab failed: ${error}\n`));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    port: (server.address() as AddressInfo).port,
    async close(): Promise<void> {
      server.close();
      for (const script of scripts) script.destroy();
      await kept.stop();
    },
  };
}

/** The script sends the program, the folder and each variable, all ended by NUL, and then one more NUL. */
function readLaunch(script: Socket): Promise<Launch> {
  let text = '';
  return new Promise((resolve) => {
    script.setEncoding('utf8').on('data', function read(chunk) {
      text += chunk;
      if (!text.endsWith('\0\0')) return;
      script.off('data', read);
      const [program = '', cwd = '', ...variables] = text.slice(0, -2).split('\0');
      resolve({ program, cwd, env: Object.fromEntries(variables.map((each) => each.split(/=(.*)/s, 2))) });
    });
  });
}
