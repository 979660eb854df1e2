import { mkdirSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { overlay } from '../../../src/base/files/overlay.ts';
import { removeQuietly, TempFolder } from '../../../src/base/files/temp-folder.ts';

test('a view has the added files and all around them, and leaves the real folders as they were', () => {
  const scratch = new TempFolder();
  onTestFinished(scratch.remove);
  const top = realpathSync(scratch.path(''));
  const real = (path: string) => join(top, path);
  for (const folder of ['live/prod', 'modules/web']) mkdirSync(real(folder), { recursive: true });
  for (const file of ['live/prod/main.tf', 'live/prod/hidden.tf', 'live/ca.pem', 'modules/web/main.tf'])
    writeFileSync(real(file), file);
  const added = new Map(['live/prod/a.tf', 'modules/web/b.tf'].map((path) => [real(path), 'added']));

  const view = overlay(real('view'), real('live/prod'), added, (name) => name === 'hidden.tf');
  expect(readdirSync(view)).toEqual(['a.tf', 'main.tf']);
  expect(readdirSync(`${view}/../../modules/web`)).toEqual(['b.tf', 'main.tf']);
  expect(readFileSync(`${view}/../ca.pem`, 'utf8')).toBe('live/ca.pem');

  removeQuietly(real('view'));
  expect(readdirSync(real('live/prod'))).toEqual(['hidden.tf', 'main.tf']);
  expect(readdirSync(real('modules/web'))).toEqual(['main.tf']);
});
