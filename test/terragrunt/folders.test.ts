import { createHash } from 'node:crypto';
import { join, sep } from 'node:path';
import { expect, test } from 'vitest';
import { unitFolderOf } from '../../src/terragrunt/folders.ts';
import { folderWith } from './folder.ts';

const hash = (text: string) => createHash('sha1').update(text.replaceAll(sep, '/')).digest('base64url');
const download = (downloads: string, unit: string) =>
  join(downloads, hash(unit), hash('source'), 'modules', 'app');

test('a unit is found from its download, wherever that is', () => {
  const repository = folderWith({
    '.git/HEAD': '',
    'live/app/terragrunt.hcl': '',
    'shared/terragrunt.hcl': '',
  });
  const root = join(repository, 'live');
  const [app, outside] = [join(root, 'app'), join(repository, 'shared')];

  expect(unitFolderOf(app, root)).toBe(app);
  expect(unitFolderOf(download(join(app, '.terragrunt-cache'), app), root)).toBe(app);
  expect(unitFolderOf(download(join(root, '.terragrunt-cache'), app), root)).toBe(app);
  expect(unitFolderOf(download(join(repository, 'downloads'), app), root)).toBe(app);
  expect(unitFolderOf(download(join(repository, 'downloads'), outside), root)).toBe(outside);
});

test('a download is never taken for the unit', () => {
  const root = folderWith({});
  expect(unitFolderOf(download(join(root, 'downloads'), '/unknown'), root)).toBeUndefined();
  expect(unitFolderOf(download(join(root, 'app', '.terragrunt-cache'), '/linked'), root)).toBe(
    join(root, 'app'),
  );
});
