import type { Environment } from '../../base/environment.ts';
import type { TempFolder } from '../../base/files/temp-folder.ts';
import type { Reporter } from '../../base/reporter.ts';

export interface RenewalContext {
  readonly env: Environment;
  readonly cwd: string;
  readonly reporter: Reporter;
}

/**
 * The last step of a renewal, once the network has answered: it writes the private files and starts to keep them
 * fresh. It returns the variables to set, and as undefined, those to remove.
 */
export type Start = (folder: TempFolder) => Environment;
