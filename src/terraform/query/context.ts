import type { Environment } from '../../base/environment.ts';
import type { TempFolder } from '../../base/files/temp-folder.ts';
import type { Invocation } from '../command-line/arguments.ts';
import type { Configuration } from '../config/index.ts';
import type { SavedPlan } from '../plan/saved-plan.ts';
import type { Tool } from '../process/tool.ts';
import type { StateObject } from '../state/index.ts';

/** The command whose variables, state and plan a question to Terraform is about. */
export interface QueryContext {
  readonly tool: Tool;
  readonly folder: string;
  readonly env: Environment;
  readonly scratch: TempFolder;
  readonly invocation: Invocation;
  readonly configuration: Configuration;
  readonly plan?: SavedPlan | undefined;
  /** How long a plan, or reading the state, may take. The default is `BACKEND_TIMEOUT`. */
  readonly timeout?: number;
  /** The state, if the caller has read it already or needs it as it was. */
  readonly state?: { readonly text: string; readonly objects: readonly StateObject[] };
  /** Keeps the console from locking the state, for when another command may be running. */
  readonly lockless?: boolean;
  /** Finds an expression that crashes the console, and evaluates the others without it. */
  readonly bisects?: boolean;
}
