import { expect, onTestFinished, test } from 'vitest';
import { ask } from '../../src/base/channel.ts';
import { openChannel } from '../../src/base/channel-server.ts';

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
