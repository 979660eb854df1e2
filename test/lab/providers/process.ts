import { basename } from 'node:path';
import { startDaemon } from '../daemon.ts';
import { type Answer, type Call, connectGrpc } from './grpc.ts';
import { SCHEMA_FIELDS, trimSchemas } from './schema.ts';

/** How Terraform started a provider. */
export interface Launch {
  readonly program: string;
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
}

export type ProviderProcess = ReturnType<typeof startProvider>;

/** The first line that a provider prints. */
export function readHandshake(line: string) {
  const [, protocol = '', , socket] = line.split('|');
  return socket ? { protocol, socket } : undefined;
}

/** A real provider, which takes gRPC calls on a socket in `sockets`. */
export function startProvider({ program, cwd, env }: Launch, sockets: string) {
  const daemon = startDaemon(program, [], cwd, { ...env, PLUGIN_UNIX_SOCKET_DIR: sockets });
  const connected = daemon.firstLine.then((line) => {
    const handshake = readHandshake(line);
    if (!handshake) throw new Error(`${program} did not start:\n${daemon.log}`);
    return { ...handshake, ...connectGrpc(handshake.socket) };
  });

  const call: Call = async (path, request) =>
    (await connected).call(path, request).catch((error) => {
      throw new Error(`${program}: ${error}\n${daemon.log}`);
    });

  return { call, protocol: async () => (await connected).protocol, stop: daemon.stop };
}

/** The answers to calls for schemas, by program and call. */
const schemas = new Map<string, Promise<Answer>>();

/** Asks each program for a schema only once, and keeps the types that are offered. Other calls pass through. */
export function withSchemas(program: string, call: Call, offered?: RegExp): Call {
  return (path, request) => {
    const maps = SCHEMA_FIELDS[basename(path)];
    if (!maps) return call(path, request);
    const ask = async () => {
      const answer = await call(path, request);
      return answer.status === '0' ? { ...answer, body: trimSchemas(answer.body, maps, offered) } : answer;
    };
    const key = `${program} ${path}`;
    // The test that asked first may have ended before the answer came.
    const answer = schemas.get(key)?.catch(ask) ?? ask();
    schemas.set(key, answer);
    return answer;
  };
}
