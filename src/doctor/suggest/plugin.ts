import type { Environment } from '../../base/environment.ts';
import type { Given, Value } from './values.ts';

/** A call of a program that prints a token. */
export interface Plugin {
  readonly command: string;
  /** A word, or a flag with its value. A flag that has no value is left out. */
  readonly args: readonly (string | readonly [flag: string, value: Value | undefined])[];
  readonly env: Readonly<Record<string, Value | undefined>>;
  readonly notes?: readonly string[];
}

/** The identity that a plugin is to have. */
export interface Login {
  /** `provider "aws"`, `.tfauth.yaml`. */
  readonly label: string;
  readonly provider: Given;
  /** The arguments of the auth data source, if there is one. */
  readonly source: Given;
  readonly env: Environment;
  readonly cwd: string;
  /** The cloud provider's version, where the lock file has it. */
  readonly version?: string | undefined;
  readonly isOffline: boolean;
}
