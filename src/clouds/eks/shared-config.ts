import { isAbsolute, join } from 'node:path';
import { type Environment, firstSet } from '../../base/environment.ts';
import type { Arguments } from './arguments.ts';
import { awsHome, expandPath, readTextIfPresent } from './files.ts';

/** A nested setting, such as a service's `endpoint_url`, has the key `sts.endpoint_url`. */
export type Section = Readonly<Record<string, string | undefined>>;

export interface SharedConfig {
  /** The sections by heading: `profile NAME`, `sso-session NAME` or `services NAME`. */
  readonly sections: ReadonlyMap<string, Section>;
  readonly files: readonly string[];
  readonly folderBound: boolean;
}

/** Reads the shared config and credentials files. Later files win, and credentials files beat config files. */
export function readSharedConfig(args: Arguments, env: Environment, cwd: string): SharedConfig {
  const paths = (given: string[], variable: string, name: string) =>
    (given.length > 0 ? given : [firstSet(env, variable) ?? join(awsHome(env), '.aws', name)]).map((path) =>
      expandPath(path, env),
    );
  const configFiles = paths(args.list('shared_config_files'), 'AWS_CONFIG_FILE', 'config');
  const credentialsFiles = paths(
    [...args.list('shared_credentials_file'), ...args.list('shared_credentials_files')],
    'AWS_SHARED_CREDENTIALS_FILE',
    'credentials',
  );

  const sections = new Map<string, Section>();
  const merge = (path: string, headingOf: (name: string) => string) => {
    for (const [name, section] of parseIni(readTextIfPresent(cwd, path, 'the AWS settings file') ?? '')) {
      const heading = headingOf(name);
      // New keys must not inherit the session token of the keys that they replace.
      const staleToken = section.aws_access_key_id ? { aws_session_token: undefined } : {};
      sections.set(heading, { ...sections.get(heading), ...staleToken, ...section });
    }
  };
  for (const path of configFiles) merge(path, (name) => (name === 'default' ? 'profile default' : name));
  for (const path of credentialsFiles) merge(path, (name) => `profile ${name}`);

  const files = [...configFiles, ...credentialsFiles];
  return { sections, files, folderBound: files.some((path) => !isAbsolute(path)) };
}

function parseIni(text: string): [heading: string, section: Section][] {
  const sections: [string, Record<string, string>][] = [];
  let parent: { key: string; indent: number } | undefined;
  for (const raw of text.split(/\r?\n/)) {
    const line = raw.trim();
    if (/^[#;]/.test(line)) continue;
    const heading = /^\[([^\]]*)\]/.exec(line)?.[1];
    if (heading !== undefined) {
      const plain = heading.trim().replace(/^(\S+)\s+(.*)$/, (_, kind, name) => `${kind} ${unquote(name)}`);
      sections.push([plain, {}]);
      parent = undefined;
      continue;
    }
    const separator = line.search(/[=:]/);
    const section = sections.at(-1)?.[1];
    if (separator < 1 || !section) continue;
    const key = line.slice(0, separator).trim().toLowerCase();
    const rest = line.slice(separator + 1);
    const value = unquote(rest.replace(/\s[#;].*/, '').trim());
    const indent = raw.search(/\S/);
    if (parent && indent > parent.indent) {
      section[`${parent.key}.${key}`] = value;
    } else {
      parent = value === '' ? { key, indent } : undefined;
      if (value !== '') section[key] = value;
    }
  }
  return sections;
}

function unquote(text: string): string {
  return /^(?:"[^"]*"|'[^']*')$/.test(text) ? text.slice(1, -1) : text;
}
