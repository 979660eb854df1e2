import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ask } from '../../../src/base/ipc/client.ts';
import { startBrokerServer } from '../../../src/live/broker/server.ts';
import { BROKER_KEY_VARIABLE, BROKER_VARIABLE, START_UP_VARIABLES } from '../../../src/live/protocol.ts';
import { until } from '../../lab/until.ts';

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

/** Calls the plugin's script as a provider would. In Node's place is a program that only says that it was started. */
async function scriptOf(answer) {
  const server = await startBrokerServer({ answer });
  onTestFinished(server.close);
  const env = { ...server.environment({ PATH: '/usr/bin:/bin' }), TFAUTH_NODE: 'echo', TFAUTH_ENTRY: 'node' };
  await until(() => existsSync(`${env[BROKER_VARIABLE]}.open`));
  const call = (more = {}) =>
    execa('tfauth', ['credential', 'spec'], {
      env: { ...env, ...more },
      extendEnv: false,
      cwd: '/usr',
      reject: false,
    });
  return { server, call };
}

describe.runIf(process.platform === 'linux')("the plugin's script", () => {
  test('gets each caller its own answer, of any length, without Node', async () => {
    const answer = vi.fn(async ({ env }) =>
      env.TOKEN ? { token: env.TOKEN, renewAt: 1 } : { error: 'no login', killProvider: false },
    );
    const { call } = await scriptOf(answer);
    const tokens = ['short', `%s\\n$(a) ${'long'.repeat(30_000)}`];

    const [refused, ...served] = await Promise.all([call(), ...tokens.map((TOKEN) => call({ TOKEN }))]);

    expect(served.map(({ stdout }) => JSON.parse(stdout).status.token)).toEqual(tokens);
    expect(served.map(({ stderr, exitCode }) => [stderr, exitCode])).toEqual(tokens.map(() => ['', 0]));
    expect(refused).toMatchObject({ exitCode: 1, stdout: '', stderr: 'tfauth: no login' });
    expect(answer.mock.calls[0][0]).toMatchObject({ spec: 'spec', cwd: '/usr', dropsStateOnError: false });
  });

  test("leaves a caller without the run's key to Node", async () => {
    const answer = vi.fn();
    const { call } = await scriptOf(answer);

    expect((await call({ [BROKER_KEY_VARIABLE]: 'wrong' })).stdout).toBe('node credential spec');
    expect(answer).not.toHaveBeenCalled();
  });

  test('starts Node if the run ends before it has answered', async () => {
    const { server, call } = await scriptOf(() => new Promise(() => server.close()));

    expect((await call()).stdout).toBe('node credential spec');
  });
});

test.for(['tfauth', 'tfauth.cmd'])('the launcher %s clears the same variables as the override', (name) => {
  const script = readFileSync(new URL(`../../../bin/plugin/${name}`, import.meta.url), 'utf8');
  expect(script).toContain(START_UP_VARIABLES.join(' '));
});
