/** What passes between the tfauth that started Terragrunt and the one in each unit. */

import type { Environment } from '../base/environment.ts';
import type { ChannelAddress } from '../base/ipc/client.ts';
import { isRecord, parseJson } from '../base/json.ts';

/** A `StackLink`, as JSON. */
export const STACK_VARIABLE = 'TFAUTH_STACK';
/** The folder of shims that leads the PATH. */
export const SHIMS_VARIABLE = 'TFAUTH_SHIMS';
/** Set by a shim: the path that it was called by. */
export const SHIM_VARIABLE = 'TFAUTH_SHIM';
/** A file with this ending, beside a shim, names the program that it stands for: if none, each unit's own. */
export const REAL_ENDING = '.path';
/** These name Terragrunt's terraform. Each version reads one or both. */
export const PATH_VARIABLES = ['TG_TF_PATH', 'TERRAGRUNT_TFPATH'];

/**
 * What Terragrunt is asked to run for a visit. It counts among the commands that need variables, but Terraform has
 * dropped it, so no hook names it, and it does nothing if it gets past the shim. `console` is refused for a stack.
 */
export const VISIT_COMMAND = 'push';

export interface StackLink extends ChannelAddress {
  /** Terragrunt's working folder, from which units are named. */
  readonly root: string;
  /** Where the user stands, from which printed commands must work. */
  readonly origin: string;
  /** Naming principals asks the cloud, so it is done only for `--report`. */
  readonly wantsPrincipals: boolean;
  /** Units only describe themselves, and run nothing. */
  readonly isVisit: boolean;
  /** The top runs as under nohup. */
  readonly isInBackground: boolean;
}

/** Undefined when Terragrunt was started without tfauth. */
export function readLink(env: Environment): StackLink | undefined {
  const link = parseJson(env[STACK_VARIABLE] ?? '');
  if (!isRecord(link)) return undefined;
  const { path, key, root, origin, wantsPrincipals, isVisit, isInBackground } = link;
  if (typeof path !== 'string' || typeof key !== 'string' || typeof root !== 'string') return undefined;
  return {
    path,
    key,
    root,
    origin: typeof origin === 'string' ? origin : root,
    wantsPrincipals: wantsPrincipals === true,
    isVisit: isVisit === true,
    isInBackground: isInBackground === true,
  };
}
