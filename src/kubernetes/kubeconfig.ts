import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod/mini';
import { readOptional } from '../base/files/index.ts';
import type { Impersonation } from './api.ts';

type Fields = Readonly<Record<string, unknown>>;

/** A named context, cluster or user. Relative paths in its fields start from the folder of its file. */
export interface Entry {
  readonly file: string;
  readonly fields: Fields;
}

/** A context, with its cluster and user looked up. */
export interface KubeContext {
  readonly name: string;
  readonly isCurrent: boolean;
  readonly namespace: string | undefined;
  readonly server: string | undefined;
  readonly clusterName: string;
  readonly userName: string;
  readonly cluster: Fields;
  readonly user: Fields;
}

export interface Kubeconfig {
  /** The first file that does not parse. client-go then loads nothing, so the rest is empty. */
  readonly invalidFile: string | undefined;
  /** The name of the current context, which may not exist. */
  readonly current: string | undefined;
  readonly contexts: readonly KubeContext[];
  readonly clusters: ReadonlyMap<string, Entry>;
  readonly users: ReadonlyMap<string, Entry>;
  /** Returns the context of that name, or with no name, the current one. */
  context(name?: unknown): KubeContext | undefined;
}

const fields = z.nullish(z.record(z.string(), z.unknown()));
const entries = z.nullish(
  z.array(z.object({ name: z.optional(z.unknown()), context: fields, cluster: fields, user: fields })),
);
const fileSchema = z.object({
  'current-context': z.nullish(z.string()),
  contexts: entries,
  clusters: entries,
  users: entries,
});
const execSchema = z.nullish(
  z.object({
    apiVersion: z.optional(z.string()),
    command: z.string(),
    args: z.nullish(z.array(z.coerce.string())),
    env: z.nullish(z.array(z.object({ name: z.string(), value: z.coerce.string() }))),
  }),
);
const impersonationSchema = z.object({
  as: z.nullish(z.string()),
  'as-uid': z.nullish(z.string()),
  'as-groups': z.nullish(z.array(z.string())),
  'as-user-extra': z.nullish(z.record(z.string(), z.array(z.string()))),
});

/** Merges files as client-go does: a missing or empty file is skipped, and the first to define a name wins. */
export function readKubeconfig(paths: readonly string[], read = readOptional): Kubeconfig {
  const parsed = paths.map((file) => ({ file, content: parseFile(read(file)) }));
  const invalidFile = parsed.find(({ content }) => !content)?.file;
  const files = invalidFile === undefined ? parsed : [];
  function merge(kind: 'context' | 'cluster' | 'user') {
    const merged = new Map<string, Entry>();
    for (const { file, content } of files)
      for (const entry of content?.[`${kind}s`] ?? []) {
        const name = String(entry.name ?? '');
        if (!merged.has(name)) merged.set(name, { file, fields: entry[kind] ?? {} });
      }
    return merged;
  }
  const [clusters, users] = [merge('cluster'), merge('user')];
  const current = files.map(({ content }) => content?.['current-context']).find(Boolean);
  const contexts = [...merge('context')].map(([name, entry]) => {
    const [clusterName, userName] = [field(entry, 'cluster') ?? '', field(entry, 'user') ?? ''];
    return {
      name,
      isCurrent: name === current,
      namespace: field(entry, 'namespace'),
      server: field(clusters.get(clusterName), 'server'),
      clusterName,
      userName,
      cluster: clusters.get(clusterName)?.fields ?? {},
      user: users.get(userName)?.fields ?? {},
    };
  });
  const context = (name?: unknown) => contexts.find((each) => each.name === (name || current));
  return { invalidFile, current: current ?? undefined, contexts, clusters, users, context };
}

type Selection = Partial<Record<`config_context${'' | '_cluster' | '_auth_info'}`, string | undefined>>;

/** Returns the provider arguments that the files supply, or as `gap`, why they cannot be used. */
export function kubeconfigArguments(paths: readonly string[], selection: Selection) {
  const { invalidFile, clusters, users, context: contextNamed } = readKubeconfig(paths);
  const gap = (reason: string, isBroken = true) => ({ gap: reason, isBroken });
  if (invalidFile) return gap(`its kubeconfig ${invalidFile} is not valid`);
  const { config_context: name, config_context_cluster, config_context_auth_info } = selection;
  const context = contextNamed(name);
  if (paths.length > 0 && name && !context)
    return gap(`no kubeconfig at ${paths.join(' or ')} has its context "${name}"`);
  const cluster = clusters.get(config_context_cluster ?? context?.clusterName ?? '');
  const user = users.get(config_context_auth_info ?? context?.userName ?? '');
  const values = entryArguments(cluster, user);
  const other = impersonationSchema.safeParse(user?.fields ?? {}).data;
  if (!values || !other) return gap(`its kubeconfig ${user?.file} is not valid`);
  if (user?.fields['auth-provider']) return gap("tfauth cannot log in as its kubeconfig's user", false);
  return { ...values, impersonation: impersonationOf(other) };
}

function impersonationOf(user: z.output<typeof impersonationSchema>): Impersonation | undefined {
  if (!user.as) return undefined;
  const extra = Object.entries(user['as-user-extra'] ?? {});
  const headers: (readonly [string, string[]])[] = [
    ['user', [user.as]],
    ['uid', user['as-uid'] ? [user['as-uid']] : []],
    ['group', user['as-groups'] ?? []],
    ...extra.map(([key, values]) => [`extra-${encodeURIComponent(key)}`, values] as const),
  ];
  // Node sends each character of a header as one byte, and the API server reads UTF-8.
  const asBytes = (value: string) => Buffer.from(value).toString('latin1');
  return Object.fromEntries(
    headers
      .filter(([, values]) => values.length > 0)
      .map(([name, values]) => [`impersonate-${name}`, values.map(asBytes)]),
  );
}

/** What a cluster and a user come to as provider arguments. Undefined if the user's `exec` is not valid. */
export function entryArguments(cluster: Entry | undefined, user: Entry | undefined) {
  const { data: exec, success } = execSchema.safeParse(user?.fields.exec);
  if (!success) return undefined;
  return {
    host: field(cluster, 'server'),
    cluster_ca_certificate: pem(cluster, 'certificate-authority'),
    insecure: field(cluster, 'insecure-skip-tls-verify'),
    tls_server_name: field(cluster, 'tls-server-name'),
    proxy_url: field(cluster, 'proxy-url'),
    token: fileIn(user, 'tokenFile')?.trim() ?? field(user, 'token'),
    client_certificate: pem(user, 'client-certificate'),
    client_key: pem(user, 'client-key'),
    password: field(user, 'password'),
    exec: user &&
      exec && {
        api_version: exec.apiVersion,
        command: /[/\\]/.test(exec.command) ? resolve(dirname(user.file), exec.command) : exec.command,
        args: exec.args,
        env: Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      },
  };
}

function parseFile(text: string) {
  try {
    // Go reads YAML 1.1, in which `yes` is true.
    return fileSchema.parse(parse(text, { version: '1.1', logLevel: 'error', uniqueKeys: false }) ?? {});
  } catch {
    return undefined;
  }
}

function field(entry: Entry | undefined, key: string): string | undefined {
  return String(entry?.fields[key] ?? '') || undefined;
}

function fileIn(entry: Entry | undefined, key: string): string | undefined {
  const path = field(entry, key);
  return entry && path && readOptional(resolve(dirname(entry.file), path));
}

function pem(entry: Entry | undefined, key: string): string | undefined {
  const data = field(entry, `${key}-data`);
  return data ? Buffer.from(data, 'base64').toString() : fileIn(entry, key);
}
