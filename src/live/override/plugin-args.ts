import { createHash } from 'node:crypto';
import { cached } from '../../base/cached.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import {
  isResource,
  mayBeDeferred,
  originsOf,
  type ResourceOrigin,
  upstreamOf,
} from '../../terraform/config/trace.ts';
import { object, orNull } from '../../terraform/hcl/build.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import { type Expression, expressionsIn, referencesIn } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import type { Connection } from '../providers/connection.ts';
import { KUBERNETES_TYPES } from '../providers/dialects.ts';
import { containsSecret } from '../providers/secrets.ts';
import { clusterCloudOf, type ProviderIdentity, soleRead } from '../providers/token-source.ts';
import { copyIdentity, type IdentityCopy } from './identity-args.ts';

/** What the override hands to the plugin, as HCL for Terraform to evaluate. */
export interface PluginArgs {
  /** Identifies the block to the broker. It depends only on the text of the block's own module. */
  readonly id: string;
  /** HCL for the plugin's argument, which holds no secret. */
  readonly spec: string;
  readonly secrets: string | undefined;
  /** The spec's identities in its order, then those that only the broker knows of. */
  readonly identities: readonly (ProviderIdentity & { readonly copy: IdentityCopy | undefined })[];
  /** The tokens that are written out in the block, by the placeholders that stand for them in the override. */
  readonly withheld?: ReadonlyMap<string, string> | undefined;
  /** The spec stands in a kubeconfig, so Terraform evaluates none of the identities' arguments for it. */
  readonly isConstant?: true;
}

export function buildPluginArgs(
  block: KubernetesBlock,
  connection: Pick<Connection, 'get'>,
  found: { identities: readonly ProviderIdentity[]; cloud: string | undefined },
  configuration: Configuration,
): PluginArgs {
  const copies = found.identities.map((identity) => ({
    ...identity,
    copy: copyFor(identity, block, configuration),
  }));
  const isNamed = (identity: ProviderIdentity) =>
    identity.provider.module === block.module || identity.clusters !== undefined;
  const named = copies.filter(isNamed);
  const written = (name: string) => {
    const expression = connection.get(name);
    return expression && !containsSecret(name, expression) ? orNull(expression.text) : undefined;
  };
  const logins = named.map(({ cloud, role, provider, clusters, copy }) =>
    object([
      ['cloud', quote(cloud.name)],
      ['role', quote(role)],
      ['provider', quote(provider.module === block.module ? provider.key : 'inherited')],
      ['clusters', clusters],
      ['arguments', copy && object(copy.plain)],
      ['secrets', copy?.secret.length ? 'true' : undefined],
      ['partial', !copy || Object.keys(copy.withheld).length > 0 ? 'true' : undefined],
    ]),
  );
  const identitySecrets = named.some(({ copy }) => copy?.secret.length)
    ? `[${named.map(({ copy }) => object(copy?.secret ?? [])).join(', ')}]`
    : undefined;
  const id = idOf(block);
  return {
    id,
    spec: object([
      ['block', quote(id)],
      ['cloud', found.cloud === 'null' ? undefined : found.cloud],
      ['name', clusterName(connection.get('host'), block, configuration)],
      ['host', written('host')],
      ['ca', written('cluster_ca_certificate')],
      ['insecure', written('insecure')],
      ['serverName', written('tls_server_name')],
      ['logins', `[${logins.join(', ')}]`],
    ]),
    secrets:
      identitySecrets || written('proxy_url')
        ? object([
            ['proxy', written('proxy_url')],
            ['logins', identitySecrets],
          ])
        : undefined,
    identities: [...named, ...copies.filter((identity) => !isNamed(identity))],
  };
}

function copyFor(
  identity: ProviderIdentity,
  block: KubernetesBlock,
  configuration: Configuration,
): IdentityCopy | undefined {
  const { module, block: cloudBlock } = identity.provider;
  // In another module the same names mean something else.
  if (module !== block.module) return undefined;
  if (!cloudBlock) return { plain: [], secret: [], withheld: {}, expressions: [] };
  const copy = copyIdentity(cloudBlock.body, identity.cloud.identityArguments);
  if (!copy) return undefined;
  const usesEach = copy.expressions.flatMap(referencesIn).some(({ names }) => names[0] === 'each');
  const [mine, theirs] = [block.provider, cloudBlock].map(({ body }) => body.attribute('for_each')?.text);
  if (usesEach && (mine !== theirs || !identity.clusters?.includes('[each.key]'))) return undefined;
  // A traced token already waits for all that its provider needs.
  return identity.role === 'traced' || isIndependent(copy.expressions, block, configuration)
    ? copy
    : undefined;
}

/** Whether the block can refer to these without reordering the graph, or pulling a resource into a targeted run. */
function isIndependent(
  expressions: readonly Expression[],
  { module }: KubernetesBlock,
  configuration: Configuration,
) {
  const isRemote = (origin: ResourceOrigin) =>
    origin.module !== module || KUBERNETES_TYPES.some((type) => origin.type.startsWith(`${type}_`));
  const upstream = upstreamOf(expressions, module, configuration).filter(isResource);
  return !mayBeDeferred(expressions, module, configuration) && !upstream.some(isRemote);
}

/** HCL for the name of the cluster whose endpoint is the host. It saves a search by endpoint, and its permission. */
function clusterName(
  host: Expression | undefined,
  { module }: KubernetesBlock,
  configuration: Configuration,
) {
  if (!host) return undefined;
  const [origin] = originsOf([host], module, configuration).filter(isResource);
  if (!origin || origin.module !== module || !clusterCloudOf(origin)) return undefined;
  const read = soleRead(host, origin, 'endpoint');
  return read && orNull(`${read.instance}.name`);
}

const moduleHashes = new WeakMap<Module, string>();

export function idOf({ module, provider }: KubernetesBlock): string {
  const hash = cached(moduleHashes, module, () => {
    const providers = module.providers.map(({ key, body }) => [
      key,
      expressionsIn(body).map(({ text }) => text),
    ]);
    return createHash('sha256').update(JSON.stringify(providers)).digest('hex').slice(0, 8);
  });
  return `${provider.key}@${hash}`;
}

/** Linux starts no program with an argument or a variable of 128 KiB, and cmd.exe none with 8191 characters. */
const LONGEST_VALUE = process.platform === 'win32' ? 7000 : 128_000;

/** HCL: the text is short enough to pass. It must be ASCII, since `length` counts characters and not bytes. */
export function fits(text: string): string {
  return `length(${text}) < ${LONGEST_VALUE}`;
}
