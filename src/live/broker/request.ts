import * as z from 'zod/mini';
import { lazily } from '../../base/cached.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { clusterUrl } from '../../base/http/url.ts';
import { parseJson } from '../../base/json.ts';
import { ALL_CLOUDS } from '../../clouds/registry.ts';
import { type ClusterAccess, isSameHost } from '../../kubernetes/api.ts';
import { type PluginRequest, SECRETS_VARIABLE } from '../protocol.ts';

/** Saved plans hold overrides that evaluate to these fields, so their names must not change. */
export const schemas = lazily(() => {
  /** Terraform gives null for an absent value, and converts freely between strings, numbers and booleans. */
  const text = z.pipe(
    z.nullish(z.union([z.string(), z.number(), z.boolean()])),
    z.transform((value) => String(value ?? '') || undefined),
  );
  const values = z.record(z.string(), z.unknown());
  const cloud = z.enum(ALL_CLOUDS.map(({ name }) => name));

  const identity = z.object({
    cloud,
    role: z.enum(['traced', 'default', 'other']),
    provider: z.string(),
    clusters: z.optional(z.array(z.object({ name: text, location: text, source: z.optional(values) }))),
    arguments: z.optional(values),
    /** Some arguments are in the plugin's environment. */
    secrets: z.optional(z.boolean()),
    /** Some arguments are known only to the run that wrote the override. */
    partial: z.optional(z.boolean()),
  });

  const spec = z.object({
    block: z.string(),
    /** The cloud to mint for when no token arrives. */
    cloud: z.nullish(cloud),
    name: text,
    host: text,
    ca: text,
    /** The block has a CA that is too long for the plugin's arguments. */
    caOmitted: z.optional(z.boolean()),
    insecure: text,
    serverName: text,
    logins: z.array(identity),
    /** The token does not come from the configuration, so nothing there says whose it is. */
    outside: z.nullish(z.boolean()),
    /** `--strict` does not require this token to be renewable. */
    lenient: z.nullish(z.boolean()),
  });

  const secrets = z.object({ proxy: text, logins: z.optional(z.array(values)) });

  const cluster = z.object({
    server: text,
    'certificate-authority-data': text,
    'insecure-skip-tls-verify': text,
    'tls-server-name': text,
    'proxy-url': text,
  });

  return { spec, secrets, execInfo: z.object({ spec: z.object({ cluster }) }) };
});

export type Spec = z.output<ReturnType<typeof schemas>['spec']>;
export type SpecSecrets = z.output<ReturnType<typeof schemas>['secrets']>;

/** How the provider reaches its cluster, so that a probe trusts exactly what it does. Undefined if not known. */
export function accessOf(
  spec: Spec,
  secrets: SpecSecrets | undefined,
  { env, cwd }: PluginRequest,
): ClusterAccess | undefined {
  const host = spec.host ?? env.KUBE_HOST;
  const url = host ? clusterUrl(host) : undefined;
  if (!host || !url || spec.caOmitted) return undefined;
  return {
    host,
    roots: async () => (await import('../../base/http/trust.ts')).trustedRoots(env, cwd),
    route: {
      ca: spec.ca ?? env.KUBE_CLUSTER_CA_CERT_DATA,
      insecure: /^(true|1)$/.test(spec.insecure ?? env.KUBE_INSECURE ?? ''),
      serverName: spec.serverName ?? env.KUBE_TLS_SERVER_NAME,
      proxy: secrets?.proxy ?? (env.KUBE_PROXY_URL || proxyFor(url, proxySettings(env))),
    },
  };
}

/** The cluster that client-go is about to call, after every flag and argument. Only a kubeconfig can ask for it. */
export function clusterInfoOf({ KUBERNETES_EXEC_INFO: info }: PluginRequest['env']) {
  return info?.includes('"cluster"')
    ? schemas().execInfo.safeParse(parseJson(info)).data?.spec.cluster
    : undefined;
}

export function readSpec({ spec: encoded, env }: PluginRequest): {
  spec: Spec | undefined;
  secrets: SpecSecrets | undefined;
} {
  const spec = schemas().spec.safeParse(parseJson(decoded(encoded))).data;
  const secrets = schemas().secrets.safeParse(parseJson(env[SECRETS_VARIABLE] ?? '')).data;
  const cluster = clusterInfoOf(env);
  if (!spec || !cluster) return { spec, secrets };
  const connection = {
    host: cluster.server,
    // The name is that of the cluster which the spec was written for.
    name: !spec.host || isSameHost(spec.host, cluster.server) ? spec.name : undefined,
    ca: decoded(cluster['certificate-authority-data']) || undefined,
    caOmitted: false,
    insecure: cluster['insecure-skip-tls-verify'] ?? 'false',
    serverName: cluster['tls-server-name'],
  };
  return { spec: { ...spec, ...connection }, secrets: { ...secrets, proxy: cluster['proxy-url'] } };
}

function decoded(base64 = ''): string {
  return Buffer.from(base64, 'base64').toString();
}
