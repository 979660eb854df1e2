/** What the parent tfauth, which started Terragrunt, passes to the tfauth in each unit. */

import type { Environment } from '../base/environment.ts';
import type { ChannelAddress } from '../base/ipc/client.ts';
import { isRecord, parseJson } from '../base/json.ts';

/** Holds a `StackLink`, as JSON. */
export const STACK_VARIABLE = 'TFAUTH_STACK';
/** Holds the folder of shims, which comes first on the PATH. */
export const SHIMS_VARIABLE = 'TFAUTH_SHIMS';
/** A shim sets this to the path that it was called by. */
export const SHIM_VARIABLE = 'TFAUTH_SHIM';
/** Beside a shim, a file with this ending names the real program. If it is empty, each unit has its own. */
export const REAL_ENDING = '.path';
/** These tell Terragrunt which terraform to run. Each version reads one or both. */
export const PATH_VARIABLES = ['TG_TF_PATH', 'TERRAGRUNT_TFPATH'];

/** Starts a stack's worker. */
export const WORKER_SUBCOMMAND = 'unit-worker';
/** The worker reads the shims' requests from the first. The second closes when the parent tfauth ends. */
export const WORKER_DESCRIPTORS = { requests: 3, parent: 4 } as const;

/**
 * `doctor` has Terragrunt run this, so that each unit describes itself. Terragrunt passes variables to it, but Terraform
 * has dropped it, so no hook names it, and it does nothing if it misses the shim. `console` is refused for a stack.
 */
export const DESCRIBE_COMMAND = 'push';

export interface StackLink extends ChannelAddress {
  /** Terragrunt's working folder, from which units are named. */
  readonly root: string;
  /** The user's working folder, from which printed commands must work. */
  readonly origin: string;
  /** Naming principals asks the cloud, so it is done only for `--report`. */
  readonly wantsPrincipals: boolean;
  /** Units only describe themselves, and run nothing. */
  readonly describeOnly: boolean;
  /** The parent tfauth runs under nohup, or the like. */
  readonly isInBackground: boolean;
}

/** Undefined when Terragrunt was started without tfauth. */
export function readLink(env: Environment): StackLink | undefined {
  const link = parseJson(env[STACK_VARIABLE] ?? '');
  if (!isRecord(link)) return undefined;
  const { path, key, root, origin, wantsPrincipals, describeOnly, isInBackground } = link;
  if (typeof path !== 'string' || typeof key !== 'string' || typeof root !== 'string') return undefined;
  return {
    path,
    key,
    root,
    origin: typeof origin === 'string' ? origin : root,
    wantsPrincipals: wantsPrincipals === true,
    describeOnly: describeOnly === true,
    isInBackground: isInBackground === true,
  };
}
