import type { Environment } from '../base/environment.ts';
import { parseJson } from '../base/json.ts';
import { findCommand } from './command.ts';

const VARIABLE = 'TFAUTH_CALLERS';

/**
 * A script named `terraform` may call tfauth, which would find the script again. The same command coming back
 * for the same folder and workspace shows such a loop; a provisioner's own Terraform run differs in one of them.
 */
export function loopGuard(args: readonly string[], env: Environment) {
  const { chdir = '', command } = findCommand(args);
  const call = [process.cwd(), chdir, command, env.TF_WORKSPACE, env.TF_DATA_DIR].join('\n');
  const trail = parseJson(env[VARIABLE] ?? '');
  const [lastCall, ...binaries] = Array.isArray(trail) ? trail.map(String) : [];
  const visited = lastCall === call ? binaries : [];
  return {
    /** The programs that led back to tfauth. */
    visited,
    environment: (binary: string): Environment => ({
      ...env,
      [VARIABLE]: JSON.stringify([call, ...visited, binary]),
    }),
  };
}
