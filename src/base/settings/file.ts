import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import type { $ZodIssue } from 'zod/v4/core';
import { codeOf, messageOf, TfauthError } from '../errors.ts';
import { isRecord } from '../json.ts';
import { decodeText } from '../text.ts';
import type { ClusterEntry } from './cluster-entry.ts';
import { FORMS, type Settings } from './index.ts';
import { CLUSTER_SCHEMAS, settingsSchema } from './schema.ts';

const MAX_BYTES = 1024 * 1024;

export function readSettingsFile(path: string): Partial<Settings> {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new TfauthError(
      `cannot read the settings file ${path} (${codeOf(error)}). Check --config and TFAUTH_CONFIG.`,
    );
  }
  if (bytes.length > MAX_BYTES)
    throw new TfauthError(`${path} is larger than 1 MiB, so it is not a settings file.`);
  return parseSettings(decodeText(bytes), path);
}

export function parseSettings(text: string, path: string): Partial<Settings> {
  const data = withoutBlanks(parseYaml(text, path)) ?? {};
  const result = settingsSchema.safeParse(data);
  const problems = result.success
    ? (result.data.clusters ?? []).flatMap(incomplete)
    : result.error.issues.map((issue) => describe(issue, data));
  if (!result.success || problems.length > 0) {
    throw new TfauthError(problems.map((problem) => `${path}: ${problem}.`).join('\n'));
  }
  const { version: _, tokenLifetime, clusters, ...rest } = result.data;
  return {
    ...rest,
    ...(tokenLifetime && { tokenLifetime: FORMS.tokenLifetime.parse(tokenLifetime) }),
    ...(clusters && { clusters: clusters.map((entry) => withAbsolutePaths(entry, dirname(path))) }),
  };
}

function parseYaml(text: string, path: string): unknown {
  // Text pasted from a web page has spaces and quotes that only look like YAML's.
  const odd = /^[^#\n]*?([\0\u00a0\u200b\ufffd])/m.exec(text);
  if (odd) {
    const line = text.slice(0, odd.index).split('\n').length;
    const what = odd[1] === '\u00a0' ? 'a non-breaking space' : 'an invisible or undecodable character';
    throw new TfauthError(`${path}: line ${line} has ${what}. Retype the line, and save the file as UTF-8.`);
  }
  try {
    const document = parseDocument(text.replace(/\r\n?/g, '\n'), { schema: 'failsafe', merge: true });
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  } catch (error) {
    throw new TfauthError(`${path} is not valid YAML: ${messageOf(error).replace(/:?\n.*/s, '')}.`);
  }
}

/** Treats a key with no value as if it were left out. */
function withoutBlanks(value: unknown, depth = 0): unknown {
  if (value === null || (typeof value === 'string' && /^(~|null|)$/.test(value))) return undefined;
  if (depth > 3) return value;
  if (Array.isArray(value)) return value.map((item) => withoutBlanks(item, depth + 1));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, withoutBlanks(item, depth + 1)]);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

function describe(issue: $ZodIssue, data: unknown): string {
  const where = issue.path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
    .join('');
  const value = issue.path.reduce((parent, step) => Reflect.get(Object(parent), step), data);
  if (issue.code !== 'unrecognized_keys') {
    return `${where.slice(1) || 'the file'} is ${nameOf(value)}, but must be ${issue.message}`;
  }
  const cloud =
    where && isRecord(value)
      ? (String(value.cloud).trim().toLowerCase() as ClusterEntry['cloud'])
      : undefined;
  const known = Object.keys((cloud ? CLUSTER_SCHEMAS[cloud] : settingsSchema).shape);
  const [unknown = ''] = issue.keys;
  const meant = known.find((name) => name.toLowerCase() === unknown.toLowerCase().replace(/[-_ ]/g, ''));
  const remedy =
    unknown === 'binary'
      ? 'A file cannot choose the program to run; use --binary or TFAUTH_BINARY'
      : meant
        ? `Write ${meant}`
        : `The keys are ${known.join(', ')}`;
  return `${`${where}.${unknown}`.slice(1)} is not a setting. ${remedy}`;
}

function nameOf(value: unknown): string {
  if (value === undefined) return 'missing';
  if (typeof value === 'string') return JSON.stringify(value);
  return Array.isArray(value) ? 'a list' : 'a set of keys';
}

function incomplete(entry: ClusterEntry, at: number, all: readonly ClusterEntry[]): string[] {
  const problems: string[] = [];
  if (!entry.host && !entry.tokenEnv && !entry.kubeconfig) {
    problems.push('has no effect. Add host, tokenEnv or "kubeconfig: true"');
  } else if (!entry.name && !entry.host && (entry.cloud === 'eks' || entry.kubeconfig)) {
    problems.push('does not say which cluster it is. Add name or host');
  }
  if (entry.tokenEnv && all.slice(0, at).some(({ tokenEnv }) => tokenEnv === entry.tokenEnv)) {
    problems.push(`has the tokenEnv of an earlier entry, ${entry.tokenEnv}. Give each cluster its own`);
  }
  return problems.map((problem) => `clusters[${at}] ${problem}`);
}

function withAbsolutePaths(entry: ClusterEntry, folder: string): ClusterEntry {
  const absolute = (path: string) => (path.startsWith('~') ? path : resolve(folder, path));
  return {
    ...entry,
    ...(entry.caFile && { caFile: absolute(entry.caFile) }),
    ...(entry.cloud === 'gke' &&
      entry.credentialsFile && { credentialsFile: absolute(entry.credentialsFile) }),
  };
}
