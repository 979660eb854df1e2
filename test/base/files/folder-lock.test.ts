import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, rmdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { withLock } from '../../../src/base/files/folder-lock.ts';
import { ownerTag } from '../../../src/base/process/id.ts';
import { scratchFolder } from '../../scratch.ts';

const ENDED = ownerTag().replace(`-${process.pid}-`, `-${spawnSync(process.execPath, ['-v']).pid}-`);

function oldLock(owner: string) {
  const folder = scratchFolder();
  const lock = join(folder, 'lock');
  mkdirSync(join(lock, owner), { recursive: true });
  for (const path of [join(lock, owner), lock]) utimesSync(path, new Date(0), new Date(0));
  return { folder, lock };
}

test.for([
  ['has ended', ENDED],
  ['is in another container', '000000-1-1'],
  ['never wrote its name', ''],
])('of two waiters, only one breaks the old lock of a process that %s', async ([, owner]) => {
  const { folder, lock } = oldLock(owner);
  await withLock(lock, () => {
    // The last step of a waiter that judged the lock stale at the same moment.
    expect(() => rmdirSync(lock)).toThrow();
    expect(readdirSync(lock)).toEqual([ownerTag()]);
  });
  expect(readdirSync(folder)).toEqual([]);
});

test('a slow process keeps its lock', async () => {
  const { lock } = oldLock(ownerTag());
  const change = vi.fn();
  const waiting = withLock(lock, change);
  await sleep(100);
  expect(change).not.toHaveBeenCalled();

  rmdirSync(join(lock, ownerTag()));
  rmdirSync(lock);
  await waiting;
  expect(change).toHaveBeenCalledOnce();
});
