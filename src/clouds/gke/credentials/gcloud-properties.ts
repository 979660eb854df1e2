import path from 'node:path';
import { homeFolder } from '../../../base/files/paths.ts';
import type { Context } from '../http.ts';
import { exists, readText } from './read-file.ts';

/** The settings of gcloud's active configuration. */
export interface GcloudProperties {
  readonly folder: string;
  /** A variable such as CLOUDSDK_CORE_ACCOUNT beats the file, even if it is empty. */
  get(section: string, name: string): string | undefined;
}

export async function readGcloudProperties(context: Context): Promise<GcloudProperties> {
  const { env } = context;
  const folder = env.CLOUDSDK_CONFIG || path.join(homeFolder(env), '.config', 'gcloud');
  const read = async (...names: string[]) => {
    const file = path.join(folder, ...names);
    return (await exists(file, context)) ? readText(file, 'gcloud', context) : '';
  };
  const active = env.CLOUDSDK_ACTIVE_CONFIG_NAME || (await read('active_config')).trim() || 'default';
  const written = parseProperties(await read('configurations', `config_${active}`));
  const get = (section: string, name: string) =>
    (env[`CLOUDSDK_${section}_${name}`.toUpperCase()] ?? written.get(`${section}/${name}`)) || undefined;
  return { folder, get };
}

function parseProperties(text: string): Map<string, string> {
  const properties = new Map<string, string>();
  let section = '';
  for (const line of text.split('\n').map((each) => each.trim())) {
    section = /^\[(.*)\]$/.exec(line)?.[1] ?? section;
    const [, name, value = ''] = /^(\w+)\s*[=:]\s*(.*)$/.exec(line) ?? [];
    if (name) properties.set(`${section}/${name.toLowerCase()}`, value);
  }
  return properties;
}
