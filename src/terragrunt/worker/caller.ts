import { readlinkSync, statSync } from 'node:fs';
import { lazily } from '../../base/cached.ts';
import type { Environment } from '../../base/environment.ts';
import { orUndefined } from '../../base/errors.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { startedWith } from '../../base/ipc/shell-callers.ts';
import { variableFor } from '../../base/settings/index.ts';
import { mayRenewFiles } from '../../clouds/pipeline.ts';
import { isPrivate } from '../../clouds/private-file.ts';
import { assertionFiles } from '../../clouds/renewal/files.ts';
import { findCommand } from '../../terraform/command-line/command.ts';
import { SHIM_VARIABLE } from '../protocol.ts';

/** The command that a shim was started with. */
export interface Call {
  readonly args: readonly string[];
  readonly env: Environment;
}

/** The descriptors at which bin/shim/sh holds its stdout and stderr. */
export const SHIMS_OUTPUTS = [6, 2];

/** Node and the system's libraries read these once, or past `process.env`. */
const READ_AT_START =
  /^(NODE_|OPENSSL_|SSL_|LD_|UV_|(TMP|TEMP|TMPDIR|TZ|RES_OPTIONS|LOCALDOMAIN|HOSTALIASES)$)/;
/** Such a path means something else in each process. */
const OWN_DESCRIPTOR = /\/dev\/(std|fd\/)|\/proc\//;
const INHERITED = /^(Umask|Uid|Gid|Groups|NSpgid|Cap\w+|NoNewPrivs|Seccomp\w*|TracerPid|Cpus_allowed):.*/gm;
const LINKS = ['root', 'ns/mnt', 'ns/net', 'ns/user', 'ns/uts', 'ns/ipc'];

const ownTraits = lazily(() => traitsOf(process.pid));

/**
 * Reads what Terragrunt gave the shim, which has `count` arguments. Returns undefined if a Terraform that the worker
 * started could differ in any way from one that the shim started.
 */
export function readCall(pid: number, count: number): Call | undefined {
  const started = startedWith(pid);
  if (!started) return undefined;
  const [shim, ...args] = started.words.slice(-count - 1);
  const call = { args, env: { ...started.env, [SHIM_VARIABLE]: shim } };
  const isAlike = traitsOf(pid).join() === ownTraits().join() && hasUsualStreams(pid);
  return isAlike && !needsOwnProcess(call, process.env, `/proc/${pid}/cwd`) ? call : undefined;
}

/** Whether the command depends on the process that runs it, or starts work that ends only with that process. */
export function needsOwnProcess({ args, env }: Call, workers: Environment, folder: string): boolean {
  const names = Object.keys({ ...env, ...workers });
  const given = names.filter((name) => /^(TF_(?!VAR_)|KUBE)/.test(name)).map((name) => env[name] ?? '');
  const runsIn = resolvePath(folder, findCommand(args).chdir ?? '.');
  return (
    names.some((name) => READ_AT_START.test(name) && env[name] !== workers[name]) ||
    // Node would give the worker's home folder in its place.
    (!env.HOME && env.HOME !== workers.HOME) ||
    [...args, ...given].some((text) => OWN_DESCRIPTOR.test(text)) ||
    Object.values(env).some((text) => /^\/(dev\/(std|fd\/)|proc\/self\/)/.test(text ?? '')) ||
    Boolean(env[variableFor('awsRole')]) ||
    (mayRenewFiles(env) && assertionFiles(env, runsIn).some(({ path }) => !isPrivate(path)))
  );
}

/** What a child inherits besides its folder, environment and streams. A wrapper or a hook may have changed any. */
function traitsOf(pid: number): (string | undefined)[] {
  const read = (name: string) => readOptional(`/proc/${pid}/${name}`);
  const niceness = read('stat').replace(/.*\) /s, '').split(' ')[16];
  return [
    ...(read('status').match(INHERITED) ?? []),
    ...['limits', 'cgroup', 'attr/current'].map(read),
    ...LINKS.map((name) => orUndefined(() => readlinkSync(`/proc/${pid}/${name}`))),
    niceness,
  ];
}

/** Terragrunt passes on its own stdin, which the worker has too, and reads from pipes, which can be opened again. */
function hasUsualStreams(pid: number): boolean {
  const [theirs, ours] = [pid, process.pid].map((each) => statSync(`/proc/${each}/fd/0`, { bigint: true }));
  return (
    theirs?.dev === ours?.dev &&
    theirs?.ino === ours?.ino &&
    SHIMS_OUTPUTS.every((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith('pipe:'))
  );
}
