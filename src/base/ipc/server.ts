import { AsyncResource } from 'node:async_hooks';
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { SHORT_PARENT, TempFolder } from '../files/temp-folder.ts';
import { isRecord, parseJson } from '../json.ts';
import type { ChannelAddress } from './client.ts';

export interface Channel extends ChannelAddress {
  close(): void;
}

/** Longer socket paths are cut short, silently, on some systems. */
const MAX_SOCKET_PATH = 100;
const MAX_REQUEST_LENGTH = 16 * 1024 * 1024;

/**
 * Opens a socket in a folder that only this user can enter. Callers also need the key, which is passed in the
 * environment, because anybody can open a named pipe on Windows. `gone` aborts when the caller disconnects.
 */
export async function openChannel(
  answer: (request: unknown, gone: AbortSignal) => Promise<unknown>,
): Promise<Channel> {
  const key = randomBytes(24).toString('hex');
  const { path, folder } = socketPath();
  const sockets = new Set<Socket>();
  // Node does not carry the caller's context over to a connection, and a guest's answers depend on it.
  const respond = AsyncResource.bind(answer);
  const server = createServer((socket) => {
    const gone = new AbortController();
    sockets.add(socket.unref());
    socket.on('error', () => {}).on('close', () => sockets.delete(socket) && gone.abort());
    readLine(socket, async (line) => {
      const message = parseJson(line);
      try {
        if (!isRecord(message) || !sameKey(message.key, key)) socket.destroy();
        else socket.end(`${JSON.stringify((await respond(message.request, gone.signal)) ?? null)}\n`);
      } catch {
        socket.destroy();
      }
    });
  });
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
    folder?.remove();
  };
  try {
    await once(server.listen(path).unref(), 'listening');
  } catch (error) {
    close();
    throw error;
  }
  return { path, key, close };
}

function socketPath(): { path: string; folder?: TempFolder } {
  if (process.platform === 'win32') return { path: `\\\\.\\pipe\\tfauth-${randomBytes(16).toString('hex')}` };
  const usual = new TempFolder();
  try {
    if (Buffer.byteLength(usual.path('socket')) <= MAX_SOCKET_PATH)
      return { path: usual.path('socket'), folder: usual };
  } catch {
    // The user's temporary folder is missing or read-only.
  }
  usual.remove();
  const folder = new TempFolder(SHORT_PARENT);
  return { path: folder.path('socket'), folder };
}

function readLine(socket: Socket, then: (line: string) => void): void {
  let text = '';
  socket.setEncoding('utf8').on('data', function collect(chunk: string) {
    text += chunk;
    if (text.length > MAX_REQUEST_LENGTH) socket.destroy();
    else if (chunk.includes('\n')) {
      socket.off('data', collect).resume();
      then(text);
    }
  });
}

function sameKey(given: unknown, key: string): boolean {
  const bytes = Buffer.from(String(given));
  return bytes.length === key.length && timingSafeEqual(bytes, Buffer.from(key));
}
