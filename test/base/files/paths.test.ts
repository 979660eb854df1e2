import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { resolvePath, shellFolder, workingFolder } from '../../../src/base/files/paths.ts';
import { findSettingsFile } from '../../../src/base/settings/load.ts';
import { scratchFolder } from '../../scratch.ts';

function linked() {
  const top = realpathSync(scratchFolder());
  for (const folder of ['stacks/prod', '.git']) mkdirSync(join(top, folder), { recursive: true });
  symlinkSync('stacks/prod', join(top, 'current'));
  return top;
}

describe.skipIf(process.platform === 'win32')('with current -> stacks/prod', () => {
  test.for([
    ['.', 'current/../x', 'stacks/x'],
    ['current', '../x', 'stacks/x'],
    ['current', '../../current/..', 'stacks'],
    ['current', './x', 'current/x'],
    ['.', 'stacks//prod/../x/', 'stacks/x'],
    ['.', 'missing/../x', 'x'],
  ])('from %s, %s is %s', ([from, path, expected]) => {
    const top = linked();
    expect(resolvePath(join(top, from), path)).toBe(join(top, expected));
    expect(resolvePath('/elsewhere', `${top}/${from}/${path}`)).toBe(join(top, expected));
  });

  test("a working folder has no link in it, but the shell's name for it may", () => {
    const top = linked();
    expect(workingFolder(`${top}/current`)).toBe(`${top}/stacks/prod`);
    symlinkSync(process.cwd(), join(top, 'here'));
    expect(shellFolder({ PWD: `${top}/here` })).toBe(`${top}/here`);
    expect(shellFolder({ PWD: top })).toBe(process.cwd());
  });

  test('the settings are those of the real folder, or else those above the link', () => {
    const top = linked();
    mkdirSync(join(top, 'links'));
    symlinkSync('../current', join(top, 'links/prod'));
    for (const file of ['links/.tfauth.yaml', 'stacks/.tfauth.yaml']) {
      writeFileSync(join(top, file), '');
      expect(findSettingsFile(`${top}/links/prod`)).toBe(join(top, file));
    }
  });
});
