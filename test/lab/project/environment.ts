import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { TFAUTH } from '../paths.ts';
import { findOnPath } from '../programs/find.ts';
import { FRUGAL_GO } from '../programs/frugal.ts';
import { writeMirror } from '../providers/mirror.ts';

/** All that is taken from this machine, which may have a terraform or a cloud's CLI of its own. */
const UTILITIES =
  `awk base64 basename bash cat chmod cp cut date dirname echo env false find getent git grep head id kill ln
  ls mkdir mv nsenter printf ps rm script sed setpriv sh sleep sort stty tail tee touch tr true uname wc`.split(
    /\s+/,
  );

export interface Surroundings {
  readonly scratch: string;
  readonly proxy: string;
  readonly relayPort: number;
  /** Whether the Kubernetes providers go through the relay too. */
  readonly startsOnDemand?: boolean;
}

/** Builds an environment from nothing, in which a program finds no login and reaches only loopback. */
export function createEnvironment(surroundings: Surroundings, prefixes: readonly string[]) {
  const { scratch, proxy, relayPort, startsOnDemand } = surroundings;
  const folder = (name: string) => {
    mkdirSync(join(scratch, name));
    return join(scratch, name);
  };
  const bin = folder('bin');
  const programs = UTILITIES.map((name) => [name, findOnPath(name)]);
  for (const [name, path] of [...programs, ['node', process.execPath], ['tfauth', TFAUTH]]) {
    if (name && path) symlinkSync(path, join(bin, name));
  }

  const mirror = folder('mirror');
  const cliConfig = join(scratch, 'terraform.rc');
  writeMirror(mirror, prefixes, startsOnDemand);
  writeFileSync(
    cliConfig,
    `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(mirror)}\n  }\n}\n`,
  );

  const env = {
    PATH: [bin, ...prefixes.map((prefix) => join(prefix, 'bin'))].join(delimiter),
    HOME: folder('home'),
    TMPDIR: folder('tmp'),
    SHELL: '/bin/sh',
    TF_CLI_CONFIG_FILE: cliConfig,
    CHECKPOINT_DISABLE: '1',
    AWS_EC2_METADATA_DISABLED: 'true',
    METADATA_SERVER_DETECTION: 'none',
    HTTP_PROXY: proxy,
    HTTPS_PROXY: proxy,
    NO_PROXY: '127.0.0.1,localhost',
    LAB_RELAY_PORT: String(relayPort),
    ...FRUGAL_GO,
    // A handshake with each provider would cost more than its work.
    TF_DISABLE_PLUGIN_TLS: '1',
  };
  return { bin, env };
}
