import type { Environment } from '../../base/environment.ts';
import { parseJson } from '../../base/json.ts';
import { type Process, processesAbove } from '../../base/process/tree.ts';
import { shortHash } from '../../base/text.ts';
import { findCommand } from '../command-line/command.ts';

/** Everything that Terraform starts under tfauth inherits this. */
export const CALLERS_VARIABLE = 'TFAUTH_CALLERS';

/**
 * A script named `terraform` may call tfauth, which would find the script again. tfauth takes a second call with the
 * same command, folder and workspace for such a loop, unless one of Terraform's provisioners made it.
 */
export function loopGuard(args: readonly string[], env: Environment, above = processesAbove) {
  const { chdir = '', command } = findCommand(args);
  const call = [process.cwd(), chdir, command, env.TF_WORKSPACE, env.TF_DATA_DIR].join('\n');
  const variables = Object.entries(env).filter(([name]) => name.startsWith('TF_'));
  const details = shortHash(JSON.stringify([args, variables.sort()]));
  const history = parseJson(env[CALLERS_VARIABLE] ?? '');
  const [lastCall, lastDetails, lastPid, ...binaries] = Array.isArray(history) ? history.map(String) : [];
  // An identical call would repeat for ever, even from a provisioner.
  const isLoop =
    lastCall === call && (lastDetails === details || !hasTerraformBelow(Number(lastPid), above()));
  const visited = isLoop ? binaries : [];
  return {
    /** The programs that led back to tfauth. */
    visited,
    environment: (binary: string): Environment => ({
      ...env,
      [CALLERS_VARIABLE]: JSON.stringify([call, details, process.pid, ...visited, binary]),
    }),
  };
}

function hasTerraformBelow(lastPid: number, processes: Iterable<Process>): boolean {
  for (const { pid, name } of processes) {
    if (pid === lastPid) return false;
    if (/terraform|tofu/i.test(name)) return true;
  }
  return false;
}
