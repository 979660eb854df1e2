// A `-var-file` that is a pipe can be read once, which would leave tfauth no way to ask about a release.
import { openSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { messageOf, TfauthError } from '../../base/errors.ts';
import type { Flag, Invocation } from '../../terraform/command-line/arguments.ts';
import { readLockFile } from '../../terraform/config/manifest.ts';
import { mayBeWrapper, wrappedProgram } from '../../terraform/process/action-wrapper.ts';
import type { Run } from '../context.ts';
import { locksHelm3 } from './needs-guard.ts';

const INHERITED = /^\/(?:dev\/stdin|(?:dev|proc\/self)\/fd\/\d+)$/;
const STDIN = /\/(?:stdin|0)$/;

/**
 * Moves what the pipes hold into files that have no name, and so end with this process. Only Linux opens such a file
 * from its start each time.
 */
export async function withRereadableVariables(run: Run, invocation: Invocation): Promise<Invocation> {
  const mayDelete = ['apply', 'destroy'].includes(invocation.command);
  // A unit's descriptors are not this process's.
  if (!mayDelete || process.platform !== 'linux' || run.unit !== undefined) return invocation;
  if (!locksHelm3(readLockFile(run.folder, run.env))) return invocation;
  const flags: Flag[] = [];
  for (const flag of invocation.flags) flags.push(await rereadable(flag, run));
  return flags.every((flag, at) => flag === invocation.flags[at]) ? invocation : { ...invocation, flags };
}

async function rereadable(flag: Flag, { scratch, tool, env }: Run): Promise<Flag> {
  const { name, value = '' } = flag;
  if (name !== 'var-file' || !INHERITED.test(value)) return flag;
  // A wrapper that passes on stdin may close every further descriptor, as sudo and Python do.
  if (STDIN.test(value) && mayBeWrapper(tool.binary) && !wrappedProgram(tool.binary, env)) return flag;
  if (!statSync(value, { throwIfNoEntry: false })?.isFIFO()) return flag;
  let descriptor: number;
  try {
    const path = scratch.path('piped.tfvars');
    descriptor = openSync(path, 'wx', 0o600);
    unlinkSync(path);
  } catch {
    // With no temporary folder, Terraform can still read the pipe itself.
    return flag;
  }
  // Another user's pipe cannot be opened by its name, and Terraform says so.
  const content = await readFile(value).catch(() => undefined);
  if (!content) return flag;
  try {
    writeFileSync(descriptor, content);
  } catch (error) {
    throw new TfauthError(
      `cannot keep the variables of ${value}: ${messageOf(error)}. Point TMPDIR at a folder with room.`,
    );
  }
  return { ...flag, value: `/dev/fd/${descriptor}` };
}
