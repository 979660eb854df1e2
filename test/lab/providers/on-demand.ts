import { once } from 'node:events';
import type { Socket } from 'node:net';
import { basename, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { FRUGAL_GO } from '../programs/frugal.ts';
import { type Call, connectGrpc, EMPTY } from './grpc.ts';
import { type Launch, type ProviderProcess, readHandshake, startProvider, withSchemas } from './process.ts';

/** Terraform decodes the whole schema in every command. The types that hold a pod or a volume are most of it. */
const OFFERED =
  /^(?!kubernetes_(cron_job|daemon_?set|deployment|job|persistent_volume|pod|replication_controller|stateful_set)(_v1)?$)/;

const ASKS_FOR_SCHEMA = /^Get\w*Schemas?$/;
const VALIDATES = /^(Validate|PrepareProviderConfig$)/;

/** These give a provider block its defaults, so they can change whether it is valid. */
export const SETTING_PREFIXES = ['KUBE_', 'HELM_'];

/** One provider of each program, for all tests of this process. It is never configured, and ends with the process. */
const unconfigured = new Map<string, ProviderProcess>();

/**
 * Starts a Kubernetes provider only once Terraform configures it. Most of its starts are just for its schema
 * or to validate, which a shared one can do. The script then becomes the real provider, so that is Terraform's
 * own child, with Terraform's environment, as tfauth expects. It serves one run, and is never used again.
 */
export async function startOnDemand(launch: Launch, script: Socket, sharedFolder: string) {
  const { program, env } = launch;
  const hasSettings = Object.keys(env).some((name) => SETTING_PREFIXES.some((it) => name.startsWith(it)));
  const shared = unconfigured.get(program) ?? startShared(launch, sharedFolder);
  const closed = new Promise((done) => script.on('close', done));
  let own: ReturnType<typeof startOwn> | undefined;

  async function startOwn() {
    script.write('start\n');
    const [line] = await once(createInterface(script), 'line');
    const handshake = readHandshake(line);
    if (!handshake) throw new Error(`${program} did not start: ${line}`);
    return connectGrpc(resolve(launch.cwd, handshake.socket));
  }

  const answer: Call = async (path, request) => {
    const method = basename(path);
    if (ASKS_FOR_SCHEMA.test(method)) return shared.call(path, request);
    if (!own && /^(Shutdown|Stop)/.test(method)) return EMPTY;
    if (!own && !hasSettings && VALIDATES.test(method)) return shared.call(path, request);
    own ??= startOwn();
    // A provider that gives no answer is ending, and the relay then hangs up on Terraform as the provider would.
    return (await own).call(path, request).catch(() => closed.then(() => EMPTY));
  };

  return { protocol: await shared.protocol(), answer: withSchemas(program, answer, OFFERED) };
}

function startShared({ program, env }: Launch, folder: string): ProviderProcess {
  const { TF_PLUGIN_MAGIC_COOKIE = '', PLUGIN_PROTOCOL_VERSIONS = '' } = env;
  const sharedEnv = { ...FRUGAL_GO, GOMEMLIMIT: '200MiB', TF_PLUGIN_MAGIC_COOKIE, PLUGIN_PROTOCOL_VERSIONS };
  const provider = startProvider({ program, cwd: folder, env: sharedEnv }, folder);
  unconfigured.set(program, provider);
  return provider;
}
