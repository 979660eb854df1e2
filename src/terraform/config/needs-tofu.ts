import { join } from 'node:path';
import { readOptional } from '../../base/files/index.ts';
import { expressionsIn, referencesIn } from '../hcl/syntax.ts';
import { loadedBy, readSourceFiles, type SourceFile } from './files.ts';
import type { Module } from './module.ts';

/** The commands that Terraform runs whatever the folder holds. */
const NEEDS_NO_CONFIGURATION = ['', 'fmt', 'version', 'login', 'logout'];
/** The commands that check every reference in the configuration. */
const VALIDATES = ['plan', 'apply', 'destroy', 'import', 'refresh', 'validate'];
/** The commands that fail on a lock file that lacks a provider. `init` would rewrite the file, and so works. */
const NEEDS_PROVIDERS = [...VALIDATES, 'console', 'graph', 'test', 'show', 'state show', 'providers schema'];
/** Most folders have none of these forms, and need not load the parser. */
const MAY_BE_TOFU_SYNTAX =
  /\bencryption"?\s*[{:]|^provider\s(?:(?!^\})[\s\S])*?\bfor_each\b|\blifecycle\s*\{[^{}]*\benabled\s*=/m;

/** Whether the command is sure to fail under Terraform in this folder, for a reason that OpenTofu does not have. */
export async function needsTofu(
  folder: string,
  [command = '', subcommand]: readonly string[],
): Promise<boolean> {
  if (NEEDS_NO_CONFIGURATION.includes(command)) return false;
  const all = readSourceFiles(folder);
  const files = loadedBy('terraform', all);
  if (files.length === 0) return all.length > 0;

  const lockFile = readOptional(join(folder, '.terraform.lock.hcl'));
  const needsProviders = [command, `${command} ${subcommand}`].some((name) => NEEDS_PROVIDERS.includes(name));
  if (needsProviders && isLockedForTofu(lockFile, files)) return true;

  const mayLackNames = all.length > files.length && VALIDATES.includes(command);
  if (!mayLackNames && !files.some(({ text }) => MAY_BE_TOFU_SYNTAX.test(text))) return false;
  const { parseConfiguration } = await import('./index.ts');
  const rootFor = async (flavour: 'terraform' | 'tofu') =>
    (await parseConfiguration({ modules: [{ key: '', folder, files: all }], lockFile }, flavour)).root;
  const root = await rootFor('terraform');
  return hasTofuSyntax(root) || (mayLackNames && lacksNames(root, await rootFor('tofu')));
}

/** Terraform minds neither a lock on a provider that nothing uses, nor one whose registry the configuration names. */
function isLockedForTofu(lockFile: string, files: readonly SourceFile[]): boolean {
  const mentions = (pattern: RegExp) => files.some(({ text }) => pattern.test(text));
  const types = [...lockFile.matchAll(/^provider "registry\.opentofu\.org\/[^/"]+\/([\w-]+)"/gm)].map(
    ([, type]) => type,
  );
  if (types.length === 0 || lockFile.includes('provider "registry.terraform.io/')) return false;
  const isUsed = new RegExp(`^\\s*module\\s+["\\w]|"module"\\s*:|["/](?:${types.join('|')})["_]`, 'm');
  return mentions(isUsed) && !mentions(/registry\.opentofu\.org\//);
}

function hasTofuSyntax(root: Module): boolean {
  const switched = ['resource', 'data', 'ephemeral', 'module'].flatMap((type) =>
    root.blocks(type, 'lifecycle', 'enabled'),
  );
  return (
    root.blocks('terraform').some(({ body }) => body.blocks('encryption').length > 0) ||
    root.providers.some(({ body }) => body.names.includes('for_each')) ||
    switched.some(({ body }) => body.blocks('lifecycle').some((it) => it.body.names.includes('enabled')))
  );
}

/** Whether the `.tf` files use a variable, local or module that only a `.tofu` file declares. */
function lacksNames(terraform: Module, tofu: Module): boolean {
  const declares = (module: Module, [kind = '', name = '']: readonly string[]) =>
    kind === 'local'
      ? module.local(name)
      : /^(var|module)$/.test(kind) && module.block(kind === 'var' ? 'variable' : kind, name);
  // An override file can replace an argument, and with it a reference.
  if (terraform.files.some(({ name }) => /(^|_)override\.tf/.test(name))) return false;
  return ['resource', 'data', 'module', 'output', 'locals']
    .flatMap((type) => terraform.blocks(type))
    .flatMap(({ body }) => expressionsIn(body).flatMap(referencesIn))
    .some(({ names }) => declares(tofu, names) && !declares(terraform, names));
}
