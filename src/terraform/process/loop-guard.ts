import type { Environment } from '../../base/environment.ts';
import { parseJson } from '../../base/json.ts';
import { type Process, processesAbove } from '../../base/process/tree.ts';
import { shortHash } from '../../base/text.ts';
import { findCommand } from '../command-line/command.ts';

const VARIABLE = 'TFAUTH_CALLERS';

/**
 * A script named `terraform` may call tfauth, which would find the script again. The same command coming back
 * for the same folder and workspace shows such a loop, unless it is Terraform that brings it, from a provisioner.
 */
export function loopGuard(args: readonly string[], env: Environment, above = processesAbove) {
  const { chdir = '', command } = findCommand(args);
  const call = [process.cwd(), chdir, command, env.TF_WORKSPACE, env.TF_DATA_DIR].join('\n');
  const variables = Object.entries(env).filter(([name]) => name.startsWith('TF_'));
  const details = shortHash(JSON.stringify([args, variables.sort()]));
  const trail = parseJson(env[VARIABLE] ?? '');
  const [lastCall, lastDetails, lastPid, ...binaries] = Array.isArray(trail) ? trail.map(String) : [];
  // A call that differs in nothing would never end, whoever brings it.
  const isLoop =
    lastCall === call && (lastDetails === details || !hasTerraformBelow(Number(lastPid), above()));
  const visited = isLoop ? binaries : [];
  return {
    /** The programs that led back to tfauth. */
    visited,
    environment: (binary: string): Environment => ({
      ...env,
      [VARIABLE]: JSON.stringify([call, details, process.pid, ...visited, binary]),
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
