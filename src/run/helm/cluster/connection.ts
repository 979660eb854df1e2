// Works out how a release's helm provider reaches its cluster, and with which credential.
import { lazily } from '../../../base/cached.ts';
import { type Environment, firstSet } from '../../../base/environment.ts';
import type { EvidenceContext } from '../../../diagnosis/evidence/context.ts';
import { type ClusterLogin, logIn } from '../../../diagnosis/evidence/credential.ts';
import { blockOf, resourceAt } from '../../../diagnosis/evidence/owners.ts';
import { evaluateBlock, type Inspection } from '../../../diagnosis/evidence/provider.ts';
import { isSameHost } from '../../../kubernetes/api.ts';
import type { Protection } from '../../../live/protection/decide.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import { DIALECTS } from '../../../live/providers/dialects.ts';
import type { Configuration } from '../../../terraform/config/index.ts';
import { addressOf, isResource, upstreamOf } from '../../../terraform/config/trace.ts';
import { EMPTY_BODY } from '../../../terraform/hcl/syntax.ts';
import type { Release } from '../releases.ts';
import { podConnection } from './pod.ts';

/** The provider configuration that a release belongs to. */
export interface Owner {
  readonly protection: Protection;
  /** The instance's key as HCL, under OpenTofu's `for_each`. */
  readonly key: string | undefined;
}

/** How one helm provider reaches its cluster. */
export interface Connection {
  readonly inspection: Inspection;
  /** Where Helm keeps its records. Undefined when it cannot be evaluated. */
  readonly driver: string | undefined;
  /** The credential that the provider shows. */
  own(): Promise<ClusterLogin>;
  /** A new token for the same identity, where tfauth can mint one. */
  fresh(): Promise<ClusterLogin | undefined>;
}

const HELM_3 = DIALECTS.find(({ dropsStateOnError }) => dropsStateOnError);

/** The configuration decides, and the state only for a resource that the configuration no longer has. */
export function ownerOf(
  { address, object }: Release,
  protections: readonly Protection[],
  configuration: Configuration,
): Owner {
  const blocks = protections.map(({ block }) => block);
  const block = blockOf(
    resourceAt(address, configuration) ? address : object.provider,
    blocks,
    configuration,
  );
  const key = /\]\.[\w-]+\[(.+)\]$/.exec(object.provider)?.[1];
  const found = protections.find((each) => each.block === block);
  if (found?.block.dialect) return { protection: found, key };
  const assumed = { ...(block ?? emptyBlock(configuration)), dialect: HELM_3 };
  return { protection: { block: assumed, kind: 'unneeded', reason: 'it has no override' }, key };
}

/** A provider with no block is configured by its environment alone. */
function emptyBlock({ root }: Configuration): Omit<KubernetesBlock, 'dialect'> {
  const header = { type: 'provider', labels: ['helm'], file: 'no block', line: 0 };
  const provider = { ...header, body: EMPTY_BODY, name: 'helm', alias: undefined, key: 'helm' };
  return { module: root, provider, type: 'helm' };
}

/** With `isLive`, the provider gets its token from tfauth, so an expired one in the configuration is no obstacle. */
export async function connect(
  { protection, key }: Owner,
  isLive: boolean,
  context: EvidenceContext,
): Promise<Connection> {
  const { query } = context;
  const { block } = protection;
  const written = block.provider.body.attribute('helm_driver')?.text ?? 'null';
  const [evaluated, driver] = await Promise.all([
    evaluateBlock(protection, context, Date.now(), key),
    query.value(written, block),
  ]);
  const inspection = withReport(inPod(evaluated, query.context.env), context, key);
  const { access, token, exec, session, gap, wasReported } = inspection;
  const isServed = session !== undefined && (isLive || wasReported);
  const throughPlugin = lazily(() => logIn(inspection, false, context));
  return {
    inspection,
    driver: driver && String(driver.value ?? firstSet(query.context.env, 'HELM_DRIVER') ?? '').toLowerCase(),
    async own() {
      if (exec) return throughPlugin();
      const { served, problem } = isServed ? await session.renewal.getToken() : {};
      const isKnown = served !== undefined || gap === undefined;
      return { credential: isKnown ? 'token' : undefined, access, token: served?.token ?? token, problem };
    },
    async fresh() {
      const login = session && (await logIn(inspection, isServed, context));
      return login?.credential === 'fresh' ? login : undefined;
    },
  };
}

/** A provider that finds no host in a pod turns to the pod's own cluster. */
function inPod(evaluated: Inspection, env: Environment): Inspection {
  const { block, kubeconfigs, isBroken } = evaluated;
  if (!kubeconfigs || isBroken || !block.dialect) return evaluated;
  const pod = podConnection(env);
  if (!pod) return { ...evaluated, isBroken: true };
  // Where a host was meant and has come out empty, that is not the release's cluster, and its word is worthless.
  const written = connectionOf(block, block.dialect);
  const isMeant = kubeconfigs.length === 0 && !['host', 'token'].some((name) => written.get(name));
  return isMeant ? { ...evaluated, ...pod, gap: undefined, session: undefined } : evaluated;
}

/** What the block's plugin has reported is what the provider really uses. */
function withReport(evaluated: Inspection, { broker }: EvidenceContext, key: string | undefined): Inspection {
  const { block, access } = evaluated;
  const reported = broker.sessions.filter((each) => each.block === block && each.access);
  const here = reported.findLast(
    (each) => access && each.access && isSameHost(each.access.host, access.host),
  );
  const session = here ?? (key === undefined ? reported.at(-1) : undefined);
  if (!session) return evaluated;
  const token = session.renewal.original?.token;
  return { block, access: here ? access : session.access, token, session, wasReported: true };
}

/** A tunnel that Terraform itself opens is there only while it runs, and often on another port each time. */
export function hasOwnTunnel(block: KubernetesBlock, configuration: Configuration): boolean {
  const connection = block.dialect && connectionOf(block, block.dialect);
  const route = ['host', 'proxy_url'].flatMap((name) => connection?.get(name) ?? []);
  return upstreamOf(route, block.module, configuration)
    .filter(isResource)
    .some((origin) => origin.mode !== 'resource' && opensTunnel(addressOf(origin)));
}

/** By its type, or for a program, by its name. Any other source that is named so only tells where a tunnel is. */
export function opensTunnel(address: string): boolean {
  return /(?:tunnel[^.]*\.[^.]+|(?:^|\.)external\.[^.]*tunnel[^.]*)$/.test(address);
}
