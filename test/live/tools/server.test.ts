import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { MINUTE } from '../../../src/base/duration.ts';
import { DEFAULT_SETTINGS } from '../../../src/base/settings/index.ts';
import { ToolServer } from '../../../src/live/tools/server.ts';
import { setUpBroker } from '../broker/setup.ts';

/** A run whose configuration cannot be read, so that every token counts as one from outside. */
async function setUp(query = () => Promise.reject(new Error('unreadable'))) {
  const world = await setUpBroker();
  const { broker, host, request, home } = world;
  const { env } = request();
  const server = new ToolServer({
    broker,
    settings: DEFAULT_SETTINGS,
    reporter: { debug() {}, warn: (line) => world.lines.push(line) },
    env,
    folder: home,
    query,
    inputs: () => [],
  });
  onTestFinished(() => server.close());
  function prepare(options, user = {}) {
    const text = JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'b', user: 'c', namespace: 'apps' } }],
      clusters: [{ name: 'b', cluster: { server: host, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'c', user }],
    });
    const kubeconfigs = [{ path: '/dev/fd/63', text, isPiped: true }];
    // No process has this ID.
    const pid = 2 ** 30;
    return server.prepare({
      program: 'kubectl',
      command: 'get',
      operands: ['get'],
      options,
      pid,
      env: {},
      cwd: home,
      kubeconfigs,
    });
  }
  function ask({ KUBECONFIG }, cluster = { server: host }) {
    const [, spec] = JSON.parse(readFileSync(KUBECONFIG, 'utf8')).users[0].user.exec.args;
    return server.answer(spec, { KUBERNETES_EXEC_INFO: JSON.stringify({ spec: { cluster } }) });
  }
  return { ...world, prepare, ask, dead: await world.tokenOf(world.user, 60 * MINUTE) };
}

test('the private kubeconfig keeps the namespace and the impersonation, and holds no token', async () => {
  const { prepare, dead } = await setUp();
  const text = readFileSync((await prepare({}, { token: dead, as: 'viewer' })).KUBECONFIG, 'utf8');
  const { contexts, users } = JSON.parse(text);
  expect([contexts[0].context.namespace, users[0].user.as]).toEqual(['apps', 'viewer']);
  expect(text + atob(users[0].user.exec.args[1])).not.toContain('k8s-aws-v1');
});

test('a new token goes to the host that the old one was given to, and to no other', async () => {
  const { prepare, ask, dead, nameIn, broker } = await setUp();
  const call = await prepare({ token: dead });
  expect((await ask(call, { server: 'https://other.example' })).token).toBe(dead);
  const { token } = await ask(call);
  expect([token === dead, nameIn({ token })]).toEqual([false, 'ci']);
  expect(broker.toolCalls).toMatchObject([
    { program: 'kubectl', token: dead, session: { served: { token } } },
  ]);
});

test('a call that is refused is recorded with the reason', async () => {
  const { prepare, ask, broker, aws, tokenOf } = await setUp();
  const token = await tokenOf(aws.addUser('alice'), 60 * MINUTE);
  expect((await ask(await prepare({ token }))).token).toBe(token);
  expect(broker.toolCalls[0].session.renewalError).toMatch(/\.tfauth\.yaml/);
});

test.for([
  ['a password', { rival: 'secret' }, {}],
  ['plain HTTP', { server: 'http://127.0.0.1:1' }, {}],
  ['a user that does not exist', { user: 'nobody' }, {}],
  ['an auth provider', {}, { 'auth-provider': { name: 'oidc' } }],
  ['a key in a pipe', {}, { 'client-key': '/dev/stdin' }],
])('a call with %s is left alone', async ([, options, user]) => {
  const { prepare, dead } = await setUp();
  expect(await prepare({ token: dead, ...options }, user)).toBeNull();
});

test('a token that the cluster accepts is served while tracing takes its time', async () => {
  let fail = (_: Error) => {};
  const { prepare, ask, tokenOf, user } = await setUp(
    () =>
      new Promise((_, reject) => {
        fail = reject;
      }),
  );
  const token = await tokenOf(user, MINUTE);
  const call = await prepare({ token });
  expect((await ask(call)).token).toBe(token);
  fail(new Error('unreadable'));
  await expect.poll(async () => (await ask(call)).token, { timeout: 20_000 }).not.toBe(token);
});
