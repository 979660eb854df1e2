import { expect, onTestFinished, test, vi } from 'vitest';
import { openChannel } from '../../../src/base/ipc/server.ts';
import { createReporter } from '../../../src/base/reporter.ts';
import { StackServer } from '../../../src/terragrunt/stack/server.ts';
import { TokenCache } from '../../../src/terragrunt/stack/token-cache.ts';
import { StackClient } from '../../../src/terragrunt/unit/client.ts';

const minted = (token: string, fields = {}) => ({
  token,
  issuedAt: 1000,
  expiresAt: Date.now() + 60_000,
  ...fields,
});

async function stack() {
  const lines: string[] = [];
  const reporter = createReporter('normal', { write: (line) => lines.push(line) }, {});
  const channel = await openChannel(new StackServer(reporter, new AbortController().signal).answer);
  onTestFinished(channel.close);
  const link = {
    path: channel.path,
    key: channel.key,
    root: '.',
    wantsPrincipals: false,
    describeOnly: false,
    isInBackground: false,
  };
  return { lines, close: channel.close, unit: (path = 'unit') => new StackClient(link, path) };
}

test('parallel units mint once for each identity', async () => {
  const { unit } = await stack();
  const mint = vi.fn(async (key: string) => minted(`for ${key}`));
  const keys = Array.from({ length: 20 }, (_, n) => (n % 2 ? 'blue' : 'green'));

  const tokens = await Promise.all(keys.map((key) => unit().obtain(key, 0, () => mint(key))));

  expect(tokens.map(({ token }) => token)).toEqual(keys.map((key) => `for ${key}`));
  expect(mint).toHaveBeenCalledTimes(2);
});

test.each([
  ['is bound to its folder', { folderBound: true }],
  ['is older than was asked for', { issuedAt: 400 }],
  ['has expired with its session', { expiresAt: 2000 }],
])('a token that %s is not shared', async (_, fields) => {
  const { unit } = await stack();
  const names = ['a', 'b', 'c'];
  const obtain = (name: string) => unit().obtain('key', 500, async () => minted(name, fields));
  expect((await Promise.all(names.map(obtain))).map(({ token }) => token)).toEqual(names);
});

test("one unit's failure to mint is its own", async () => {
  const { unit } = await stack();
  await expect(unit().obtain('key', 0, () => Promise.reject(new Error('denied')))).rejects.toThrow('denied');
  expect(await unit().obtain('key', 0, async () => minted('mine'))).toMatchObject({ token: 'mine' });
});

test('a unit that dies while minting releases those that wait, and counts as killed', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const server = new StackServer(createReporter('quiet', { write() {} }, {}), new AbortController().signal);
  const [first, second] = [new AbortController(), new AbortController()];
  void server.answer({ type: 'register', run: '1', path: 'app', workingFolder: '/cache' }, first.signal);
  await server.answer({ type: 'take', run: '1', key: 'key', since: 0 }, first.signal);
  const waiting = server.answer({ type: 'take', run: '2', key: 'key', since: 0 }, second.signal);

  first.abort();

  expect(await waiting).toBeUndefined();
  expect(server.results).toMatchObject([{ path: 'app', problem: 'it was killed' }]);
  expect([...server.killedFolders]).toEqual(['/cache']);
});

test('a failed init counts until one succeeds', async () => {
  const server = new StackServer(createReporter('quiet', { write() {} }, {}), new AbortController().signal);
  const failure = { exitCode: 1, problem: 'no registry' };
  for (const request of [{ path: 'a', failure }, { path: 'b', failure }, { path: 'a' }])
    await server.answer({ type: 'initialised', ...request }, new AbortController().signal);

  expect([...server.uninitialised.values()]).toMatchObject([{ path: 'b', attempts: 0, ...failure }]);
});

test('a unit that hangs while minting is waited for only so long', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const cache = new TokenCache();
  await cache.take('1', 'key', 0);
  const released = vi.fn();
  void cache.take('2', 'key', 0).then(released);

  await vi.advanceTimersByTimeAsync(20_000);
  expect(released).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(10_000);
  expect(released).toHaveBeenCalledWith(undefined);
});

test("the server prints a unit's messages, and the unit mints and prints alone once it has gone", async () => {
  const { unit, lines, close } = await stack();
  const own: string[] = [];
  const app = unit('app');
  const reporter = app.reporter(createReporter('normal', { write: (line) => own.push(line) }, {}), false);

  reporter.note('first');
  reporter.warn('second');
  await app.flushed();
  close();
  reporter.note('alone');
  await app.flushed();

  expect(lines).toEqual(['tfauth: [app] first\n', 'tfauth: [app] second\n']);
  expect(own).toEqual(['tfauth: alone\n']);
  expect(await app.obtain('key', 0, async () => minted('mine'))).toMatchObject({ token: 'mine' });
});
