import { parse } from 'yaml';
import * as z from 'zod/mini';

/** What one kubeconfig would add to a provider's connection. */
export interface KubeconfigFacts {
  /** Credentials that beat a token, or that switch an exec plugin off and cannot be dropped. */
  readonly outranks: boolean;
  readonly hasToken: boolean;
  readonly hasExec: boolean;
  /** The provider arguments that the kubeconfig's cluster stands in for. */
  readonly supplies: readonly string[];
}

/** A context's name, undefined for the current one, or `any` when it cannot be told. */
export type ContextChoice = string | undefined | { readonly any: true };

const CLUSTER_KEYS: Readonly<Record<string, string>> = {
  server: 'host',
  'certificate-authority': 'cluster_ca_certificate',
  'certificate-authority-data': 'cluster_ca_certificate',
  'insecure-skip-tls-verify': 'insecure',
  'proxy-url': 'proxy_url',
  'tls-server-name': 'tls_server_name',
};

const fields = z.nullish(z.record(z.string(), z.unknown()));
const items = z.nullish(
  z.array(z.object({ name: z.unknown(), context: fields, cluster: fields, user: fields })),
);
const schema = z.nullable(
  z.object({ 'current-context': z.nullish(z.string()), contexts: items, clusters: items, users: items }),
);

export function readKubeconfigs(texts: readonly string[], context: ContextChoice): KubeconfigFacts {
  const files = parseKubeconfigs(texts);
  if (!files) return { outranks: true, hasToken: false, hasExec: false, supplies: [] };
  const name = context ?? files.map((file) => file?.['current-context']).find(Boolean);
  const chosen = files.flatMap((file) => file?.contexts ?? []).find((item) => item.name === name)?.context;
  const keysOf = (kind: 'user' | 'cluster') =>
    files
      .flatMap((file) => file?.[`${kind}s`] ?? [])
      .filter((item) => typeof name === 'object' || item.name === chosen?.[kind])
      .flatMap((item) => Object.entries(item[kind] ?? {}))
      .flatMap(([key, value]) => (value ? [key] : []));
  const user = keysOf('user');
  return {
    outranks: user.some((key) => !['token', 'exec', 'extensions'].includes(key)),
    hasToken: user.includes('token'),
    hasExec: user.includes('exec'),
    supplies: keysOf('cluster').flatMap((key) => CLUSTER_KEYS[key] ?? []),
  };
}

/** Undefined when one of them does not parse. */
export function parseKubeconfigs(texts: readonly string[]): z.output<typeof schema>[] | undefined {
  try {
    return texts.map((text) => schema.parse(parse(text, { logLevel: 'error', uniqueKeys: false })));
  } catch {
    return undefined;
  }
}
