/** What passes between the tfauth that started Terragrunt and the one in each unit. */

import type { ChannelAddress } from '../base/channel.ts';

/** A `StackLink`, as JSON. */
export const STACK_VARIABLE = 'TFAUTH_STACK';
/** The folder of shims that leads the PATH. */
export const SHIMS_VARIABLE = 'TFAUTH_SHIMS';
/** Set by a shim: the path that it was called by. */
export const SHIM_VARIABLE = 'TFAUTH_SHIM';
/** A file with this ending, beside a shim, names the program that it stands for. */
export const REAL_ENDING = '.path';

export interface StackLink extends ChannelAddress {
  /** Terragrunt's working folder, from which units are named. */
  readonly root: string;
  /** Naming principals asks the cloud, so it is done only for `--report`. */
  readonly wantsPrincipals: boolean;
  /** Units only describe themselves, and run nothing. */
  readonly isVisit: boolean;
}
