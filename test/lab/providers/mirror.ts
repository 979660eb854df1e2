import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from 'shlex';
import { findOnPath } from '../programs/find.ts';
import { SETTING_PREFIXES } from './on-demand.ts';
import { KEPT, ON_DEMAND } from './relay.ts';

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
export function writeMirror(mirror: string, prefixes: readonly string[], startsOnDemand = false): void {
  for (const { name, version, platform, path } of prefixes.flatMap(providersIn)) {
    for (const address of ADDRESSES[name] ?? [`hashicorp/${name}`]) {
      for (const registry of REGISTRIES) {
        const folder = join(mirror, registry, address, version, platform);
        const launcher = join(folder, `terraform-provider-${address.split('/')[1]}_v${version}`);
        mkdirSync(folder, { recursive: true });
        writeFileSync(launcher, script(name, path, startsOnDemand), { mode: 0o755 });
      }
    }
  }
}

/** Providers ignore Ctrl-C. */
const CONNECT = `trap '' INT; exec 3<>/dev/tcp/127.0.0.1/$LAB_RELAY_PORT`;

/** Tells the relay what to start, prints its handshake, and ends when it hangs up. */
const CALL_KEPT = `${CONNECT}
{ printf '%s\\0' "$0" "$PWD"; env -0; printf '\\0'; } >&3; exec cat <&3`;

/** The same, but at a second line from the relay it becomes the provider, whose handshake goes to the relay. */
const CALL_ON_DEMAND = `${CONNECT}
for name in TF_PLUGIN_MAGIC_COOKIE PLUGIN_PROTOCOL_VERSIONS ${SETTING_PREFIXES.map((it) => `\${!${it}*}`).join(' ')}; do
  set -- "$@" "$name=\${!name}"
done
printf '%s\\0' "$0" "$PWD" "$@" '' >&3; read -r <&3; echo "$REPLY"; read -r <&3 || exit 0; exec "$0" >&3 3>&-`;

function script(name: string, path: string, startsOnDemand: boolean): string {
  const call = KEPT.includes(name) ? CALL_KEPT : startsOnDemand && ON_DEMAND.includes(name) && CALL_ON_DEMAND;
  const bash = findOnPath('bash');
  const start = `exec ${quote(path)} "$@"\n`;
  if (!call || !bash) return `#!/bin/sh\n${start}`;
  // The relay speaks no TLS and passes on no log, and a test may have hidden bash.
  return `#!/bin/sh
[ -n "$LAB_RELAY_PORT" ] && [ -z "$PLUGIN_CLIENT_CERT$TF_LOG" ] && [ -x ${quote(bash)} ] &&
  exec ${quote(bash)} --norc -c ${quote(call)} ${quote(path)}
${start}`;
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
