import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';

const REGISTRIES = ['registry.terraform.io', 'registry.opentofu.org'];

/** conda-forge files every provider under `hashicorp`, and has one build for each of these pairs. */
const ADDRESSES: Record<string, string[]> = {
  kubectl: ['alekc/kubectl', 'gavinbunney/kubectl', 'hashicorp/kubectl'],
  google: ['hashicorp/google', 'hashicorp/google-beta'],
};

/**
 * Fills a filesystem mirror with the providers of the given prefixes. Each entry is a script that starts the
 * real provider, because Terraform hashes the entry on every command and the aws provider is 1.3 GB.
 */
export function writeMirror(mirror: string, prefixes: readonly string[]): void {
  for (const { name, version, platform, path } of prefixes.flatMap(providersIn)) {
    for (const address of ADDRESSES[name] ?? [`hashicorp/${name}`]) {
      for (const registry of REGISTRIES) {
        const folder = join(mirror, registry, address, version, platform);
        const launcher = join(folder, `terraform-provider-${address.split('/')[1]}_v${version}`);
        mkdirSync(folder, { recursive: true });
        writeFileSync(launcher, `#!/bin/sh\nexec ${quote(path)} "$@"\n`, { mode: 0o755 });
      }
    }
  }
}

function providersIn(prefix: string) {
  const root = join(prefix, 'plugins', 'registry.terraform.io', 'hashicorp');
  if (!existsSync(root)) return [];
  return readdirSync(root, { recursive: true, encoding: 'utf8' }).flatMap((entry) => {
    const [name = '', version = '', platform = '', file] = entry.split('/');
    return file?.startsWith('terraform-provider-')
      ? [{ name, version, platform, path: join(root, entry) }]
      : [];
  });
}
