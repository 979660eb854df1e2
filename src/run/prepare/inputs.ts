import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readOptional } from '../../base/files/index.ts';
import { displayPath, resolvePath } from '../../base/files/paths.ts';
import { cloudOf } from '../../clouds/registry.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { isPlainFile, namedFiles } from '../../terraform/command-line/named-files.ts';
import type { Sources } from '../../terraform/config/index.ts';
import { dataFolder } from '../../terraform/config/manifest.ts';
import type { Run } from '../context.ts';

/** The texts that decide what a command does, each under a name to show the user. */
export interface Inputs {
  readonly files: ReadonlyMap<string, string>;
  /** Files that the configuration reads. A file that appears later is taken to be written by the run. */
  readonly read: ReadonlyMap<string, string>;
}

const AUTOMATIC_VARIABLES = /^(terraform|.*\.auto)\.tfvars(\.json)?$/;
const FILE_CALL = /\b(?:file|filebase64|templatefile)\(\s*"(?:\$\{path\.(module|root)\}\/)?([^"$]+)"/g;

export function inputsOf(
  { folder, env }: Pick<Run, 'folder' | 'env'>,
  invocation: Invocation,
  sources: Sources | undefined,
): Inputs {
  const modules = sources?.modules ?? [];
  const entry = (path: string) => [displayPath(path, folder), readOptional(path)] as const;
  const configuration = modules.flatMap((module) =>
    module.files.map(({ name, text }) => [displayPath(join(module.folder, name), folder), text] as const),
  );
  const variables = [...automaticVariables(folder), ...namedFiles(invocation)]
    .map((name) => resolvePath(folder, name))
    .filter(isPlainFile);
  const read = modules.flatMap((module) =>
    module.files
      .flatMap(({ text }) => [...text.matchAll(FILE_CALL)])
      .map(([, base, name = '']) => resolvePath(base === 'module' ? module.folder : folder, name)),
  );
  const data = dataFolder(folder, env);
  return {
    files: new Map([
      ...configuration,
      ...variables.map(entry),
      ['the selected workspace', env.TF_WORKSPACE || readOptional(join(data, 'environment'))],
      ['the backend', readOptional(join(data, 'terraform.tfstate'))],
      ['.terraform.lock.hcl', sources?.lockFile ?? ''],
    ]),
    // A file with a token in it is meant to change.
    read: new Map(
      [...new Set(read)]
        .filter(isPlainFile)
        .map(entry)
        .filter(([, text]) => !cloudOf(text.trim())),
    ),
  };
}

export function changedInputs(before: Inputs, now: Inputs): string[] {
  const edited = [...before.read].filter(([name, text]) => now.read.get(name) !== text);
  return [...differingKeys(before.files, now.files), ...edited.map(([name]) => name)];
}

export function differingKeys(a: ReadonlyMap<string, string>, b: ReadonlyMap<string, string>): string[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((name) => a.get(name) !== b.get(name));
}

function automaticVariables(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => AUTOMATIC_VARIABLES.test(name));
  } catch {
    return [];
  }
}
