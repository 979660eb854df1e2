import { once } from 'node:events';
import { createServer as createHttp2Server, type ServerHttp2Stream } from 'node:http2';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { type Answer, type Launch, type ProviderProcess, startProvider } from './process.ts';
import { SCHEMA_FIELDS, trimSchemas } from './schema.ts';

const EMPTY: Answer = { body: Buffer.alloc(5), status: '0', message: '' };
const failure = (status: number, message: string): Answer => ({
  body: Buffer.alloc(0),
  status: String(status),
  message: encodeURIComponent(message),
});
const [UNIMPLEMENTED, INTERNAL] = [12, 13];

/** These differ between the commands of one test, and no login depends on them. */
const IRRELEVANT = /^(TF_|TFAUTH_|PLUGIN_|_$|SHLVL$|OLDPWD$)/;

/** The answers to calls for schemas, by program and call. */
const schemas = new Map<string, Promise<Answer>>();

interface Kept {
  readonly process: ProviderProcess;
  /** The program, its folder and its environment. */
  readonly setting: string;
  configuration?: Buffer;
  isTaken?: boolean;
}

/**
 * Keeps a project's cloud providers running. Terraform starts a provider up to four times in a command, and one
 * start of the aws provider takes about a second of processor time. Here Terraform starts a script instead, and
 * the relay passes its calls on to a real provider.
 *
 * A provider is used again only in the same folder, with the same environment and the same provider block.
 * Terraform configures it anew each time, so it also logs in anew.
 */
export async function startRelay(sockets: string) {
  const kept = new Set<Kept>();
  const scripts = new Set<Socket>();
  let served = 0;

  function find(launch: Launch, suits: (provider: Kept) => boolean): Kept {
    const env = Object.entries(launch.env).filter(([name]) => !IRRELEVANT.test(name));
    const setting = JSON.stringify([launch.program, launch.cwd, env.sort()]);
    const found = [...kept].find((provider) => provider.setting === setting && suits(provider));
    const provider = found ?? { process: startProvider(launch, sockets), setting };
    kept.add(provider);
    return provider;
  }

  /** Answers the calls that Terraform makes to one provider that it has started. */
  function answerFor(launch: Launch, script: Socket) {
    let own: Kept | undefined;
    let wasStopped = false;
    // A provider that Terraform interrupted or killed may still be at work.
    script.on('close', () => {
      if (own && kept.delete(own)) void own.process.stop();
    });

    return async (path: string, request: Buffer): Promise<Answer> => {
      const method = basename(path);
      if (method === 'Shutdown') {
        if (own && !wasStopped) {
          own.isTaken = false;
          own = undefined;
        }
        return EMPTY;
      }
      if (method === 'Stop') {
        wasStopped = true;
        if (!own) return EMPTY;
      }
      if (method === 'Configure') {
        own ??= find(launch, (each) => !each.isTaken && (each.configuration?.equals(request) ?? true));
        Object.assign(own, { isTaken: true, configuration: request });
      }
      // Until it is configured a provider only validates, which any of them can do.
      const call = () => (own ?? find(launch, () => true)).process.call(path, request);
      const maps = SCHEMA_FIELDS[method];
      return maps ? schema(`${launch.program} ${method}`, call, maps) : call();
    };
  }

  const server = createServer(async (script) => {
    scripts.add(script);
    script.on('error', () => {}).on('close', () => scripts.delete(script));
    const grpc = serveGrpc(answerFor(await readLaunch(script), script), () => script.end());
    script.on('close', () => grpc.close());
    // Unlike a port, a socket can be reached from another network namespace.
    const socket = join(sockets, `grpc-${served++}`);
    await once(grpc.listen(socket), 'listening');
    script.write(`1|5|unix|${socket}|grpc|\n`);
  });

  return {
    port: await listen(server),
    async close(): Promise<void> {
      server.close();
      for (const script of scripts) script.destroy();
      await Promise.all([...kept].map(({ process }) => process.stop()));
    },
  };
}

function schema(key: string, call: () => Promise<Answer>, maps: readonly number[]): Promise<Answer> {
  async function ask(): Promise<Answer> {
    const answer = await call();
    return answer.status === '0' ? { ...answer, body: trimSchemas(answer.body, maps) } : answer;
  }
  // The test that asked first may have ended before the answer came.
  const answer = schemas.get(key)?.catch(ask) ?? ask();
  schemas.set(key, answer);
  return answer;
}

/** The script sends the program, the folder and each variable, all ended by NUL, and then one more NUL. */
function readLaunch(script: Socket): Promise<Launch> {
  let text = '';
  return new Promise((resolve) => {
    script.setEncoding('utf8').on('data', (chunk) => {
      text += chunk;
      if (!text.endsWith('\0\0')) return;
      const [program = '', cwd = '', ...variables] = text.slice(0, -2).split('\0');
      resolve({ program, cwd, env: Object.fromEntries(variables.map((each) => each.split(/=(.*)/s, 2))) });
    });
  });
}

function serveGrpc(answer: (path: string, request: Buffer) => Promise<Answer>, onShutdown: () => void) {
  return createHttp2Server().on('stream', async (stream, headers) => {
    const path = String(headers[':path']);
    stream.on('error', () => {});
    // These two streams never end, and Terraform does without them.
    if (/^\/plugin\.GRPC(Broker|Stdio)\//.test(path)) return reply(stream, failure(UNIMPLEMENTED, path));
    if (path.endsWith('/Shutdown')) stream.on('close', onShutdown);
    try {
      reply(stream, await answer(path, await readRequest(stream)));
    } catch (error) {
      reply(stream, failure(INTERNAL, `The lab failed: ${error}`));
    }
  });
}

/** Reading a stream to its end in the usual way would also close the side that the answer needs. */
const readRequest = (stream: ServerHttp2Stream) => buffer(stream.iterator({ destroyOnReturn: false }));

function reply(stream: ServerHttp2Stream, { body, status, message }: Answer): void {
  if (stream.destroyed || stream.closed) return;
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status, 'grpc-message': message }));
  stream.end(body);
}

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}
