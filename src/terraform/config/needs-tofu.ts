import { join } from 'node:path';
import { readOptional } from '../../base/files/index.ts';
import { loadedBy, readSourceFiles } from './files.ts';

/** The commands that Terraform runs whatever the folder holds. */
const NEEDS_NO_CONFIGURATION = ['', 'fmt', 'version', 'login', 'logout'];
/** The commands that fail on a lock file that lacks a provider. `init` would rewrite the file, and so works. */
const NEEDS_PROVIDERS = [
  'plan',
  'apply',
  'destroy',
  'import',
  'refresh',
  'validate',
  'console',
  'graph',
  'test',
];
/** Most folders have neither form, and need not load the parser. */
const MAY_BE_TOFU_SYNTAX = /\bencryption"?\s*[{:]|^provider\s(?:(?!^\})[\s\S])*?\bfor_each\b/m;

/** Whether the command is sure to fail under Terraform in this folder, for a reason that OpenTofu does not have. */
export async function needsTofu(folder: string, command: string): Promise<boolean> {
  if (NEEDS_NO_CONFIGURATION.includes(command)) return false;
  const all = readSourceFiles(folder);
  const files = loadedBy('terraform', all);
  if (files.length === 0) return all.length > 0;

  const lockFile = readOptional(join(folder, '.terraform.lock.hcl'));
  const locks = (registry: string) => lockFile.includes(`provider "${registry}/`);
  // Terraform can use a provider of OpenTofu's registry where the configuration names that.
  const isLockedForTofu =
    locks('registry.opentofu.org') &&
    !locks('registry.terraform.io') &&
    !files.some(({ text }) => text.includes('registry.opentofu.org/'));
  if (isLockedForTofu && NEEDS_PROVIDERS.includes(command)) return true;

  if (!files.some(({ text }) => MAY_BE_TOFU_SYNTAX.test(text))) return false;
  const { parseConfiguration } = await import('./index.ts');
  const { root } = await parseConfiguration({ modules: [{ key: '', folder, files }], lockFile }, 'terraform');
  return (
    root.blocks('terraform').some(({ body }) => body.blocks('encryption').length > 0) ||
    root.providers.some(({ body }) => body.names.includes('for_each'))
  );
}
