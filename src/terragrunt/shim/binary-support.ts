import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packageRoot } from '../../base/assets.ts';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { withPathPrefix } from '../../terraform/process/binary.ts';
import { translate } from '../translate.ts';
import { askBinary, capture, type Terragrunt } from './ask-binary.ts';

/** `unclear`: it heeds the attribute, but tfauth could not follow its choice. */
export type BinarySupport = 'heeds' | 'ignores' | 'unclear';

/**
 * What this Terragrunt does with `terraform_binary` when it runs many units; 1.0 ignores it. Some builds have no
 * version number, so it is given an empty stack, with a terraform that only notes its calls.
 */
export async function detectBinarySupport(
  terragrunt: Terragrunt,
  given: Environment,
  parent?: string,
): Promise<BinarySupport> {
  const scratch = new TempFolder(parent);
  try {
    const notes = scratch.write('notes', '');
    const folder = realpathSync(dirname(notes));
    const [stack, unit, broken] = [join(folder, 'stack'), join(folder, 'stack/unit'), join(folder, 'broken')];
    for (const each of [unit, broken]) mkdirSync(each, { recursive: true });
    for (const name of ['terraform', 'tofu', 'configured'])
      symlinkSync(join(packageRoot, 'bin', 'shim', 'stub-terraform'), join(folder, name));
    const configured = join(folder, 'configured');
    const attribute = `terraform_binary = ${JSON.stringify(configured)}\n`;
    writeFileSync(join(unit, 'main.tf'), '');
    writeFileSync(join(unit, 'terragrunt.hcl'), attribute);
    // An answer that takes the inputs would also take the dependencies, which may not be applied yet.
    writeFileSync(join(broken, 'terragrunt.hcl'), `${attribute}inputs = file("missing")\n`);

    const neutral = Object.entries(given).filter(([name]) => !/^(TG|TERRAGRUNT)_/.test(name));
    const env = { ...withPathPrefix(Object.fromEntries(neutral), folder), TFAUTH_NOTES: notes };
    const bare = { ...terragrunt, flags: [] };
    const typed = ['run-all', 'plan', '--terragrunt-non-interactive', '--terragrunt-working-dir', stack];
    await capture(bare, translate(typed, terragrunt.syntax), env);
    const calls = readOptional(notes).split('\n');
    if (calls.some((call) => /^(terraform|tofu) plan /.test(call))) return 'ignores';

    // A shim knows the unit only by the folder that it is called in.
    const made = calls.filter((call) => call.startsWith('configured '));
    const isClear = made.length > 0 && made.every((call) => call.includes(` ${unit}`));
    return isClear && (await askBinary(bare, broken, env)) === configured ? 'heeds' : 'unclear';
  } finally {
    scratch.remove();
  }
}
