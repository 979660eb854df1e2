import { readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ask } from '../../../src/base/ipc/client.ts';
import { startBrokerServer } from '../../../src/live/broker/server.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE, START_UP_VARIABLES } from '../../../src/live/protocol.ts';

test("the broker is in a folder of this user's alone, and answers only valid requests with the run's key", async () => {
  const answer = vi.fn(async () => ({ token: 'minted', renewAt: 1 }));
  const server = await startBrokerServer({ answer });
  onTestFinished(server.close);
  const { [BROKER_VARIABLE]: path, [BROKER_KEY_VARIABLE]: key } = server.environment({});
  const request = { env: {}, cwd: '/', dropsStateOnError: false };

  if (process.getuid) {
    const { mode, uid } = statSync(dirname(path));
    expect([mode & 0o777, uid]).toEqual([0o700, process.getuid()]);
  }
  for (const wrong of ['', '0'.repeat(key.length)])
    await expect(ask({ path, key: wrong }, request)).rejects.toThrow();
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  expect(await ask({ path, key }, { env: 1 })).toMatchObject({ killProvider: true });
  expect(answer).not.toHaveBeenCalled();
  expect(await ask({ path, key }, request)).toEqual({ token: 'minted', renewAt: 1 });
});

test('a login gets back the variables that the plugin started without', async () => {
  const answer = vi.fn(async () => ({ token: 'minted', renewAt: 1 }));
  const server = await startBrokerServer({ answer });
  onTestFinished(server.close);
  const env = server.environment({ NODE_OPTIONS: '--use-openssl-ca' });
  const address = { path: env[BROKER_VARIABLE], key: env[BROKER_KEY_VARIABLE] };

  await ask(address, {
    env: { A: 'a', NODE_OPTIONS: '', OPENSSL_CONF: '' },
    cwd: '/',
    dropsStateOnError: false,
  });
  expect(answer.mock.calls[0][0].env).toEqual({ A: 'a', NODE_OPTIONS: '--use-openssl-ca' });
});

test.for(['tfauth', 'tfauth.cmd'])('the launcher %s clears the same variables as the override', (name) => {
  const script = readFileSync(new URL(`../../../bin/plugin/${name}`, import.meta.url), 'utf8');
  expect(script).toContain(START_UP_VARIABLES.join(' '));
});
