import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ask } from '../../src/base/channel.ts';
import { startBroker } from '../../src/live/broker.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE } from '../../src/live/protocol.ts';

test("the broker is in a folder of this user's alone, and answers only valid requests with the run's key", async () => {
  const answer = vi.fn(async () => ({ token: 'minted', renewAt: 1 }));
  const broker = await startBroker({ answer });
  onTestFinished(broker.close);
  const { [BROKER_VARIABLE]: path, [BROKER_KEY_VARIABLE]: key } = broker.environment({});
  const request = { env: {}, cwd: '/', fragile: false };

  if (process.getuid) {
    const { mode, uid } = statSync(dirname(path));
    expect([mode & 0o777, uid]).toEqual([0o700, process.getuid()]);
  }
  for (const wrong of ['', '0'.repeat(key.length)])
    await expect(ask({ path, key: wrong }, request)).rejects.toThrow();
  await expect(ask({ path, key }, { env: 1 })).rejects.toThrow();
  expect(answer).not.toHaveBeenCalled();
  expect(await ask({ path, key }, request)).toEqual({ token: 'minted', renewAt: 1 });
});
