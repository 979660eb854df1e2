/**
 * Providers, kubectl and helm must find a stand-in on the PATH that they share with provisioners, where
 * `command -v aws` must not. Go tidies a PATH entry before it looks there, while shells ask the kernel. So only a Go
 * program can follow an entry that leads through a folder that does not exist.
 */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { packageRoot } from '../../base/assets.ts';
import type { Environment } from '../../base/environment.ts';
import { orUndefined } from '../../base/errors.ts';
import type { TempFolder } from '../../base/files/temp-folder.ts';
import type { Sources } from '../../terraform/config/index.ts';
import { findProgram } from '../../terraform/process/binary.ts';
import { PLUGIN_COMMAND, SHELL, STAND_IN_SUBCOMMAND } from '../protocol.ts';
import { mayRunPrograms, mentions } from '../uses/gate.ts';
import { PROGRAMS, type Program, tokenProgramOf } from './programs.ts';

const DETOUR = '/for-go-only/../';
/** Windows tidies every path, so cmd.exe would find a stand-in too. */
const IS_SUPPORTED = process.platform !== 'win32';

/** Adds the stand-ins to the end of the PATH, where any installed program beats them. `env` must reach the broker. */
export function withStandIns(
  env: Environment,
  sources: Sources | undefined,
  scratch: TempFolder,
): Environment {
  if (!IS_SUPPORTED) return env;
  const packaged = ['usual', ...(wouldMisleadEksctl(env, sources) ? [] : ['authenticator'])];
  const folders = existsSync(SHELL)
    ? packaged.map((name) => join(packageRoot, 'bin', 'stand-ins', name))
    : (orUndefined(() => [writeStandIns(env, scratch)]) ?? []);
  const entries = folders
    .filter((folder) => !folder.includes(delimiter))
    .map((folder) => dirname(folder) + DETOUR + basename(folder));
  return { ...env, PATH: [withoutStandIns(env).PATH, ...entries].filter(Boolean).join(delimiter) };
}

/** The program that tfauth answers for, if an exec plugin with this command line is run in this environment. */
export function missingProgramOf(commandLine: readonly string[], env: Environment): Program | undefined {
  const program = IS_SUPPORTED ? tokenProgramOf(commandLine) : undefined;
  return program && !findProgram(program, withoutStandIns(env)) ? program : undefined;
}

function withoutStandIns(env: Environment): Environment {
  const entries = (env.PATH ?? '').split(delimiter).filter((entry) => !entry.includes(DETOUR));
  return { ...env, PATH: entries.join(delimiter) };
}

/** eksctl is in Go too, and the kubeconfigs that it writes name aws-iam-authenticator if it can find one. */
function wouldMisleadEksctl(env: Environment, sources: Sources | undefined): boolean {
  if (!sources || !findProgram('eksctl', env)) return false;
  return mayRunPrograms(sources) && !mentions(sources, /aws-iam-authenticator/);
}

/** Where there is no shell, the launcher is each script's interpreter. */
function writeStandIns(env: Environment, scratch: TempFolder): string {
  const folder = scratch.path('stand-ins');
  const script = `#!${findProgram(PLUGIN_COMMAND, env)} ${STAND_IN_SUBCOMMAND}\n`;
  mkdirSync(folder, { recursive: true });
  for (const name of Object.keys(PROGRAMS)) writeFileSync(join(folder, name), script, { mode: 0o700 });
  return folder;
}
