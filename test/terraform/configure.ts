import { parseConfiguration } from '../../src/terraform/config/index.ts';

/** A configuration from text alone. `a.b/main.tf` is a file of module b of module a; `a1` and `a2` share a folder. */
export function configure(
  files: string | Record<string, string>,
  { lockFile = '', flavour = 'terraform' } = {},
) {
  const modules = new Map([['', []]]);
  for (const [path, text] of Object.entries(typeof files === 'string' ? { 'main.tf': files } : files)) {
    const [name, key = ''] = path.split('/').reverse();
    modules.set(key, [...(modules.get(key) ?? []), { name, text }]);
  }
  const records = [...modules].map(([key, found]) => ({
    key,
    folder: `/stack/${key.replace(/\d+$/, '')}`,
    files: found,
  }));
  return parseConfiguration({ modules: records, lockFile }, flavour);
}

export async function expressionOf(source: string) {
  return (await configure(`locals {\n  it = ${source}\n}\n`)).root.local('it');
}

export const locked = (source: string, version: string) =>
  `provider "registry.terraform.io/${source}" {\n  version = "${version}"\n}\n`;
