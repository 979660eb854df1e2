import { mkdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ask } from '../../../src/base/ipc/client.ts';
import { openChannel } from '../../../src/base/ipc/server.ts';
import { scratchFolder } from '../../scratch.ts';

test('a channel answers only callers with its key, and only while it is open', async () => {
  const heard: unknown[] = [];
  const channel = await openChannel(async (request) => heard.push(request) && request);
  onTestFinished(channel.close);
  const long = 'é\n'.repeat(100_000);

  expect(await Promise.all([ask(channel, long), ask(channel, { a: 1 })])).toEqual([long, { a: 1 }]);
  for (const key of ['', 'é'.repeat(48), '0'.repeat(48)])
    await expect(ask({ ...channel, key }, 1)).rejects.toThrow();
  channel.close();
  await expect(ask(channel, 1)).rejects.toThrow();
  expect(heard).toHaveLength(2);
});

// A path that was cut short would still work, but would lie outside the private folder.
test.runIf(process.platform !== 'win32')('a long temporary path does not move the socket out', async () => {
  const long = join(scratchFolder(), 'x'.repeat(200));
  mkdirSync(long);
  vi.stubEnv('TMPDIR', long);
  const { path, close } = await openChannel(async () => null);
  onTestFinished(close);
  expect([statSync(path).isSocket(), statSync(dirname(path)).mode & 0o777]).toEqual([true, 0o700]);
});
