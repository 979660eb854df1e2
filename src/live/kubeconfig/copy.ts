import { resolve } from 'node:path';
import { parse } from 'yaml';
import { orUndefined } from '../../base/errors.ts';
import { readOptional } from '../../base/files/index.ts';
import { isRecord } from '../../base/json.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import { PLUGIN_COMMAND } from '../protocol.ts';

type Fields = Record<string, unknown>;

/** The cluster of a user's current context, or else of its first. The file may have neither. */
export interface UsualCluster {
  readonly host: string | undefined;
  readonly ca: string | undefined;
  readonly insecure: boolean;
  readonly serverName: string | undefined;
  readonly proxy: string | undefined;
}

export interface PluginCall {
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

type PluginFor = (token: string, cluster: UsualCluster) => PluginCall | undefined;

/** A token outranks most of these, whereas a plugin yields to them. */
const RIVAL_KEYS = [
  'client-certificate',
  'client-certificate-data',
  'username',
  'password',
  'auth-provider',
  'tokenFile',
];
const PATH_KEYS = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile'];
/** client-go passes the CA to the plugin as base64 in one variable, which Linux limits to 128 KiB. */
const LONGEST_CA = 90_000;

/**
 * A copy of one kubeconfig file in which the plugin takes the place of each cloud token. Relative paths start from
 * `folder`. Returns undefined if the text does not parse, or has no token to replace.
 */
export function withPlugin(text: string, folder: string, pluginFor: PluginFor): string | undefined {
  const copy = copyOf(text, folder, pluginFor);
  return copy?.replaced.length ? copy.text : undefined;
}

/** As `withPlugin`, but a file with no token to replace is copied too. Also lists the replaced users. */
export function copyOf(text: string, folder: string, pluginFor: PluginFor) {
  // Go reads YAML 1.1, in which `yes` is true.
  const file: unknown = orUndefined(() =>
    parse(text, { version: '1.1', logLevel: 'error', uniqueKeys: false }),
  );
  if (!isRecord(file)) return undefined;
  const [clusters, users] = [entriesOf(file, 'cluster'), entriesOf(file, 'user')];
  for (const { fields } of [...clusters, ...users]) makeAbsolute(fields, folder);
  const contexts = entriesOf(file, 'context');
  const current = contexts.filter(({ name }) => name === file['current-context']);

  const replaced: { name: unknown; user: Fields }[] = [];
  for (const { name, fields: user } of users) {
    const token = renewableToken(user);
    if (!token) continue;
    const context = [...current, ...contexts].find(({ fields }) => fields.user === name);
    const cluster = usualCluster(clusters.find((each) => each.name === context?.fields.cluster)?.fields);
    const call = (cluster.ca?.length ?? 0) < LONGEST_CA && pluginFor(token, cluster);
    if (!call) continue;
    delete user.token;
    user.exec = {
      apiVersion: EXEC_API_VERSION,
      command: PLUGIN_COMMAND,
      args: call.args,
      env: Object.entries(call.env).map(([name, value]) => ({ name, value })),
      interactiveMode: 'Never',
      provideClusterInfo: true,
    };
    replaced.push({ name, user });
  }
  return orUndefined(() => ({ text: `${JSON.stringify(file, null, 2)}\n`, replaced }));
}

/** A kubeconfig user's cloud token, unless another of its credentials would switch a plugin off. */
export function renewableToken(user: Readonly<Fields>): string | undefined {
  const token = textOf(user.token);
  return cloudOf(token) && !RIVAL_KEYS.some((key) => user[key]) ? token : undefined;
}

function entriesOf(file: Fields, kind: string): { name: unknown; fields: Fields }[] {
  return [file[`${kind}s`]].flat().flatMap((entry) => {
    const fields = isRecord(entry) && entry[kind];
    return isRecord(entry) && isRecord(fields) ? [{ name: entry.name, fields }] : [];
  });
}

function makeAbsolute(fields: Fields, folder: string): void {
  for (const key of PATH_KEYS) {
    const path = textOf(fields[key]);
    if (path) fields[key] = resolve(folder, path);
  }
  const { exec } = fields;
  if (isRecord(exec) && typeof exec.command === 'string' && /[/\\]/.test(exec.command))
    fields.exec = { ...exec, command: resolve(folder, exec.command) };
}

function usualCluster(cluster: Fields = {}): UsualCluster {
  const [data, path] = [cluster['certificate-authority-data'], cluster['certificate-authority']].map(textOf);
  return {
    host: textOf(cluster.server),
    ca: data ? Buffer.from(data, 'base64').toString() : path && readOptional(path),
    insecure: cluster['insecure-skip-tls-verify'] === true,
    serverName: textOf(cluster['tls-server-name']),
    proxy: textOf(cluster['proxy-url']),
  };
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value ? value : undefined;
}
