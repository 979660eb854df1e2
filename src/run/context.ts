import type { Environment } from '../base/environment.ts';
import type { TempFolder } from '../base/files/temp-folder.ts';
import type { Reporter } from '../base/reporter.ts';
import type { Settings } from '../base/settings/index.ts';
import type { Broker } from '../live/broker/broker.ts';
import type { Tool } from '../terraform/process/tool.ts';

/** What every step of one guarded command shares. */
export interface Run {
  readonly tool: Tool;
  /** The root module's folder, after `-chdir`. */
  readonly folder: string;
  /** The Terragrunt unit's folder, relative to the user's working directory. */
  readonly unit?: string | undefined;
  /** The stack prints the diagnosis, once for all the units that share it. */
  readonly defersFindings?: boolean | undefined;
  readonly env: Environment;
  readonly settings: Settings;
  readonly reporter: Reporter;
  readonly broker: Broker;
  readonly scratch: TempFolder;
  /** Aborted once the user has asked to stop. */
  readonly stopped: AbortSignal;
}
