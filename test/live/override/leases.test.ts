import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ownerTag } from '../../../src/base/process/id.ts';
import { createReporter } from '../../../src/base/reporter.ts';
import { OverrideFiles } from '../../../src/live/override/files.ts';
import { LEASES } from '../../../src/live/override/leases.ts';
import { clearAbandoned, clearLeftovers, FOLDER_LIST } from '../../../src/live/override/leftovers.ts';
import { OVERRIDE_MARKER, overrideName } from '../../../src/live/override/name.ts';
import { scratchFolder } from '../../scratch.ts';

const name = overrideName([]);
const text = `${OVERRIDE_MARKER}\n`;
const ENDED = ownerTag().replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ['-v']).pid}-`);
const ELSEWHERE = `${LEASES}/000000-1-1`;
const LONG_AGO = new Date(0);

function folderWith(files: Record<string, string>): string {
  const folder = scratchFolder();
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), content);
  }
  return folder;
}

function overrideFiles(stopped = new AbortController().signal, env = {}) {
  const said: string[] = [];
  const files = new OverrideFiles(
    createReporter('normal', { write: (line) => said.push(line) }, {}),
    stopped,
    env,
  );
  onTestFinished(() => files.release());
  return { files, said };
}

test('a run leaves the folder as it found it', async () => {
  const folder = folderWith({ 'main.tf': '' });
  const { files } = overrideFiles();
  expect(await files.write({ folder, name, text })).toBeUndefined();
  expect(readFileSync(join(folder, name), 'utf8')).toBe(text);
  await files.release();
  expect(readdirSync(folder)).toEqual(['main.tf']);
});

test('an override stays while a run in another container keeps its lease fresh', async () => {
  const folder = folderWith({ [name]: text, [ELSEWHERE]: '' });
  const { files } = overrideFiles();
  await files.write({ folder, name, text });
  await files.release();
  expect(readdirSync(folder)).toContain(name);

  utimesSync(join(folder, ELSEWHERE), LONG_AGO, LONG_AGO);
  await clearLeftovers(folder, {});
  expect(readdirSync(folder)).toEqual([]);
});

test('a run that needs another text waits, and can be stopped', async () => {
  const folder = folderWith({ [name]: `${text}theirs`, [ELSEWHERE]: '' });
  await overrideFiles(AbortSignal.abort()).files.write({ folder, name, text });
  const { files, said } = overrideFiles();
  const writing = files.write({ folder, name, text });
  await expect.poll(() => said.join(), { timeout: 20_000 }).toContain('waiting for process 1,');
  expect(readFileSync(join(folder, name), 'utf8')).toContain('theirs');

  rmSync(join(folder, ELSEWHERE));
  await writing;
  expect(readFileSync(join(folder, name), 'utf8')).toBe(text);
});

/** As earlier releases wrote it. */
const OLD_LEASE = `${JSON.stringify({ turn: 1, name, text })}\n`;
const startedBy = (...leases: string[]) => ({ TFAUTH_ANCESTORS: JSON.stringify(leases) });

test('a run does not wait for the runs that started it', async () => {
  const folder = folderWith({ [name]: `${text}theirs`, [ELSEWHERE]: '' });
  const ancestors = [join(folder, ELSEWHERE)];
  const { files, said } = overrideFiles(undefined, startedBy(...ancestors));
  await files.write({ folder, name, text });
  expect([readFileSync(join(folder, name), 'utf8'), said]).toEqual([text, []]);
  expect(files.environment).toEqual(startedBy(...ancestors, join(folder, LEASES, ownerTag())));

  await files.release();
  expect(readdirSync(folder)).toEqual([]);
});

test("the provisioners of two runs do not wait for each other's parent", async () => {
  const held = { [name]: `${text}theirs`, [ELSEWHERE]: '' };
  const [a, b] = [folderWith(held), folderWith(held)];
  const writeUnder = (parent: string, folder: string) =>
    overrideFiles(AbortSignal.timeout(10_000), startedBy(join(parent, ELSEWHERE))).files.write({
      folder,
      name,
      text,
    });
  await Promise.all([writeUnder(a, b), writeUnder(b, a)]);
  expect([a, b].map((folder) => readFileSync(join(folder, name), 'utf8'))).toEqual([text, text]);
});

test("a killed run's override, lease, lock and half-written file go, in child modules too", async () => {
  const folder = folderWith({
    '.terraform/modules/modules.json': '{"Modules": [{"Key": "child", "Dir": "child"}]}',
    [`child/${name}`]: text,
    [`child/.${name}.1.tfauth-partial`]: '',
    [`child/${LEASES}/${ENDED}`]: OLD_LEASE,
  });
  const lock = join(folder, 'child', LEASES, 'lock');
  mkdirSync(lock);
  utimesSync(lock, LONG_AGO, LONG_AGO);
  await clearLeftovers(folder, {});
  expect(readdirSync(join(folder, 'child'))).toEqual([]);
});

test("a killed run's private folder goes, with the overrides that it lists", async () => {
  const project = folderWith({ [name]: text });
  const running = `tfauth-${ownerTag()}-a`;
  const temporary = folderWith({
    [`tfauth-${ENDED}-a/${FOLDER_LIST}`]: `${project}\0`,
    [`${running}/plan`]: '',
  });
  for (const variable of ['TMPDIR', 'TEMP']) vi.stubEnv(variable, temporary);
  await clearAbandoned().finally(vi.unstubAllEnvs);
  expect([readdirSync(project), readdirSync(temporary)]).toEqual([[], [running]]);
});

test("a user's file with the override's name is neither replaced nor removed", async () => {
  const folder = folderWith({ [name]: '# mine' });
  const { files } = overrideFiles();
  expect(await files.write({ folder, name, text })).toContain(`${name} is taken`);
  await files.release();
  await clearLeftovers(folder, {});
  expect(readdirSync(folder)).toEqual([name]);
  expect(readFileSync(join(folder, name), 'utf8')).toBe('# mine');
});

test.each([name, 'zzzz_override.tf.json', 'é_override.tofu'])('the name sorts after %s', (theirs) => {
  expect(overrideName(['override.tf', theirs, 'ü.tf'])).toBe(`${theirs}_tfauth_override.tf`);
});
