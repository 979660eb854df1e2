import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod/mini';
import { readOptional } from '../../base/files/index.ts';
import type { Arguments } from './connection-args.ts';

const text = z.nullish(z.string());
const named = <Shape extends z.core.$ZodLooseShape>(shape: Shape) =>
  z.nullish(z.array(z.object({ name: z.coerce.string(), ...shape })));
const schema = z.object({
  'current-context': text,
  contexts: named({ context: z.object({ cluster: text, user: text }) }),
  clusters: named({ cluster: z.record(z.string(), z.unknown()) }),
  users: named({
    user: z.looseObject({
      exec: z.nullish(
        z.object({
          apiVersion: z.optional(z.string()),
          command: z.string(),
          args: z.nullish(z.array(z.coerce.string())),
          env: z.nullish(z.array(z.object({ name: z.string(), value: z.coerce.string() }))),
        }),
      ),
    }),
  }),
});

/** What kubeconfig files add to a block, in the block's own terms. Otherwise, why they cannot be used. */
export function kubeconfigArguments(
  paths: readonly string[],
  chosen: Arguments,
): Arguments | { gap: string; isBroken: boolean } {
  const files = paths.flatMap((path) => {
    const content = readOptional(path);
    return content.trim() ? [{ path, folder: dirname(path), config: parseKubeconfig(content) }] : [];
  });
  const invalid = files.find(({ config }) => !config);
  if (invalid) return { gap: `its kubeconfig ${invalid.path} is not valid`, isBroken: true };
  const name = chosen.config_context ?? files.map(({ config }) => config?.['current-context']).find(Boolean);
  const context = files
    .flatMap(({ config }) => config?.contexts ?? [])
    .find((each) => each.name === name)?.context;
  if (paths.length > 0 && chosen.config_context && !context)
    return { gap: `no kubeconfig at ${paths.join(' or ')} has its context "${name}"`, isBroken: true };
  const [cluster] = files.flatMap(({ folder, config }) =>
    (config?.clusters ?? [])
      .filter((each) => each.name === (chosen.config_context_cluster ?? context?.cluster))
      .map((each) => ({ folder, fields: each.cluster })),
  );
  const [user] = files.flatMap(({ folder, config }) =>
    (config?.users ?? [])
      .filter((each) => each.name === (chosen.config_context_auth_info ?? context?.user))
      .map((each) => ({ folder, fields: each.user })),
  );
  if (user?.fields['auth-provider'] || user?.fields.as)
    return { gap: "tfauth cannot log in as its kubeconfig's user", isBroken: false };
  const exec = user?.fields.exec;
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
    exec: exec && {
      api_version: exec.apiVersion,
      command: /[/\\]/.test(exec.command) ? resolve(user.folder, exec.command) : exec.command,
      args: exec.args,
      env: Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    },
  };
}

type Entry = { readonly folder: string; readonly fields: Readonly<Record<string, unknown>> } | undefined;

function parseKubeconfig(content: string) {
  try {
    return schema.safeParse(parse(content, { logLevel: 'error', uniqueKeys: false })).data;
  } catch {
    return undefined;
  }
}

function field(entry: Entry, key: string): string | undefined {
  return String(entry?.fields[key] ?? '') || undefined;
}

function fileIn(entry: Entry, key: string): string | undefined {
  const path = field(entry, key);
  return entry && path && readOptional(resolve(entry.folder, path));
}

function pem(entry: Entry, key: string): string | undefined {
  const data = field(entry, `${key}-data`);
  return data ? Buffer.from(data, 'base64').toString() : fileIn(entry, key);
}
