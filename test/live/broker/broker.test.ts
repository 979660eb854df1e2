import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/base/duration.ts';
import { answerStandalone } from '../../../src/live/broker/standalone.ts';
import { keysOf } from '../../clouds/eks/setup.ts';
import { serve } from '../../lab/serve.ts';
import { assuming, beside, setUpBroker, traced } from './setup.ts';

const matching = (pattern) => expect.stringMatching(pattern);

describe('a traced token', () => {
  test('is renewed early, with one mint however many providers ask', async () => {
    const { aws, user, ask, tokenOf, nameIn, callsOf, pass, broker, lines } = await setUpBroker();
    const role = aws.addRole('deploy', { trusts: [user] });
    const original = await tokenOf(aws.startSession(role));
    const askAll = () =>
      Promise.all(
        ['kubernetes@1', 'helm@1', 'kubectl@1'].map((block) => {
          const env = { ...user.env, PLUGIN_UNIX_SOCKET_DIR: block };
          return ask(original, { ...traced(assuming(role)), block, env });
        }),
      );

    const first = await askAll();
    expect(first[0].renewAt - Date.now()).toBeGreaterThan(9 * MINUTE);
    expect(first[0].renewAt - Date.now()).toBeLessThanOrEqual(10 * MINUTE);
    pass(9 * MINUTE);
    expect(await askAll()).toEqual(first);
    pass(MINUTE);
    const second = await askAll();

    expect(new Set([...first, ...second].map(({ token }) => token)).size).toBe(2);
    expect(nameIn(second[0])).toBe('deploy');
    expect(callsOf('AssumeRole')).toHaveLength(2);
    expect([broker.renewals, await broker.principals(), lines]).toEqual([1, [role.arn], []]);
  });

  test('has saved the run only if it is asked for after the original has died', async () => {
    const { user, ask, tokenOf, pass, broker } = await setUpBroker();
    const original = await tokenOf(user, 10 * MINUTE);
    const first = await ask(original, traced());
    expect(first.token).not.toBe(original);
    expect([first.renewAt - Date.now(), broker.rescues.all]).toEqual([5 * MINUTE + SECOND, []]);

    pass(5 * MINUTE + SECOND);
    for (const _ of [1, 2]) expect((await ask(original, traced())).token).toBe(first.token);
    expect(broker.rescues.all).toEqual([{ kind: 'token' }]);
  });

  test("that was read in this run is kept when tfauth's principal differs", async () => {
    const { aws, ask, tokenOf, lines } = await setUpBroker();
    const token = await tokenOf(aws.addUser('alice'));
    expect(await ask(token, traced())).toMatchObject({ token });
    expect(lines).toEqual([
      matching(/for \S+user\/alice, but provider "aws" logs in as \S+user\/ci.*for 15m/),
    ]);
  });

  test.for([0, MINUTE, HOUR])(
    "from a plan %d ms old gives way to the provider's identity now",
    async (age) => {
      const { aws, ask, begin, tokenOf, nameIn, lines } = await setUpBroker();
      begin({ usesStoredTokens: true });
      expect(nameIn(await ask(await tokenOf(aws.addUser('planner'), age), traced()))).toBe('ci');
      expect(lines).toEqual([]);
    },
  );

  test('from a plan is kept while it is valid if the cluster refuses the new identity', async () => {
    const { aws, user, ask, barred, tokenOf, lines } = await setUpBroker();
    barred.add(user.arn);
    const token = await tokenOf(aws.addUser('planner'), MINUTE);
    expect(await ask(token, traced())).toMatchObject({ token });
    expect(lines).toEqual([matching(/the cluster refuses the identity of provider "aws"/)]);
  });

  test("whose source chooses an account that tfauth cannot evaluate is not minted as the source's caller", async () => {
    const { ask } = await setUpBroker();
    const logins = [
      { cloud: 'gke', role: 'traced', provider: 'google', clusters: [{ source: {} }], arguments: {} },
    ];
    const env = { METADATA_SERVER_DETECTION: 'none' };
    expect(await ask(undefined, { cloud: 'gke', logins, env })).toMatchObject({
      error: matching(/cannot evaluate/),
    });
  });

  test('is not advertised past the session that signed it', async () => {
    const { aws, user, ask } = await setUpBroker();
    const role = aws.addRole('brief', { trusts: [user], sessionLifetimeMs: 2 * MINUTE });
    const { renewAt } = await ask(undefined, traced(assuming(role)));
    expect(renewAt).toBeLessThan(Date.now() + 2 * MINUTE);
  });
});

describe('an untraced token', () => {
  test('is renewed as whichever identity has its principal', async () => {
    const { aws, user, ask, tokenOf, nameIn, pass, lines } = await setUpBroker();
    const [token, spec] = [await tokenOf(user), beside(assuming(aws.addRole('admin', { trusts: [user] })))];
    await ask(token, spec);
    pass(HOUR);
    expect([nameIn(await ask(token, spec)), lines]).toEqual(['ci', []]);
  });

  test("that is somebody else's is never replaced, not even once it has expired", async () => {
    const { aws, ask, tokenOf, pass, lines } = await setUpBroker();
    const token = await tokenOf(aws.addUser('alice'));
    expect([await ask(token), await ask(token)]).toMatchObject([{ token }, { token }]);
    pass(HOUR);
    expect(await ask(token)).toMatchObject({ token });
    expect(await ask(token, { dropsStateOnError: true })).toMatchObject({ killProvider: true });
    expect(lines).toEqual([matching(/renew the token .*alice/), matching(/renew the expired token .*alice/)]);
  });

  test('that expires before the first request is renewed only if its signer proves whose it was', async () => {
    const { aws, user, ask, tokenOf, nameIn, pass, lines } = await setUpBroker();
    const [ours, theirs] = [await tokenOf(user), await tokenOf(aws.addUser('alice'))];
    pass(HOUR);
    expect(nameIn(await ask(ours, { name: 'prod' }))).toBe('ci');
    expect(await ask(theirs, { name: 'prod' })).toMatchObject({ token: theirs });
    expect(lines).toEqual([matching(/expired before tfauth could learn whose it was/)]);
  });

  test('that is expired from the start is replaced as the pin, the default provider or the environment', async () => {
    const { aws, user, ask, write, tokenOf, nameIn, lines, host } = await setUpBroker((url) => ({
      clusters: [{ cloud: 'eks', host: `${url}/pinned`, name: 'prod', profile: 'pinned' }],
    }));
    write('.aws/credentials', `[pinned]\n${keysOf(aws.addUser('pinned'))}`);
    const provider = beside(assuming(aws.addRole('deploy', { trusts: [user] })));
    const expired = await tokenOf(aws.addUser('alice'), HOUR);
    for (const [spec, name] of [
      [{ ...provider, host: `${host}/pinned` }, 'pinned'],
      [provider, 'deploy'],
      [{}, 'ci'],
    ]) {
      expect([nameIn(await ask(expired, spec)), nameIn(await ask(expired, spec))]).toEqual([name, name]);
      expect(lines.splice(0)).toEqual([matching(`has an expired token; minting as \\S+/${name}, from`)]);
    }
  });

  test('that looks valid but whose keys were revoked counts as expired from the start', async () => {
    const { aws, ask, tokenOf, nameIn } = await setUpBroker();
    const alice = aws.addUser('alice');
    aws.identities.delete(alice.accessKeyId);
    expect(nameIn(await ask(await tokenOf(alice)))).toBe('ci');
  });

  test.for([0, HOUR])('that is %d ms old gets no request sent to the host that it names', async (age) => {
    const { aws, ask, tokenOf, lines } = await setUpBroker();
    const heard = vi.fn(() => ({ body: '' }));
    const listener = await serve(heard);
    onTestFinished(listener.close);
    await ask(await tokenOf(aws.addUser('alice'), age, listener.url));
    expect(lines).toEqual([matching(age ? /minting as/ : /tfauth did not send it/)]);
    expect(heard).not.toHaveBeenCalled();
  });

  test("that is no cloud's goes back unchanged", async () => {
    const { aws, ask } = await setUpBroker();
    expect(await ask('service-account-token', traced())).toMatchObject({ token: 'service-account-token' });
    expect(aws.calls).toEqual([]);
  });
});

describe('--strict stops', () => {
  test('an expired token with no pin and a token of somebody else, but not one that it can renew', async () => {
    const { aws, user, ask, tokenOf } = await setUpBroker({ strict: true });
    const killed = (cause) => ({ killProvider: true, error: matching(cause) });
    expect(await ask(await tokenOf(user, HOUR), beside())).toEqual(killed(/--strict forbids/));
    expect(await ask(await tokenOf(aws.addUser('alice')))).toEqual(killed(/it is for \S+alice/));
    expect(await ask(await tokenOf(user), traced())).toHaveProperty('token');
  });

  test('a stored token that the cluster would not let tfauth replace', async () => {
    const { aws, user, ask, barred, tokenOf } = await setUpBroker({ strict: true });
    barred.add(user.arn);
    expect(await ask(await tokenOf(aws.addUser('planner'), MINUTE), traced())).toMatchObject({
      killProvider: true,
    });
  });
});

test('helm 3 is killed rather than given a token that the cluster refuses', async () => {
  const { user, ask, barred, tokenOf, broker } = await setUpBroker();
  barred.add(user.arn);
  expect(await ask(await tokenOf(user), { ...traced(), dropsStateOnError: true })).toMatchObject({
    killProvider: true,
  });
  expect(broker.sessions).toMatchObject([{ killed: 'refused' }]);
});

test("helm 3 waits for access that the run gave its principal, and not for somebody else's", async () => {
  const { broker, aws, user, ask, begin, barred, tokenOf, lines } = await setUpBroker();
  const other = aws.addUser('other');
  for (const { arn } of [user, other]) barred.add(arn);
  begin({ grants: { waitFor: (cloud, who) => (cloud === 'eks' && who === user.arn ? MINUTE : undefined) } });
  const askAs = async (who) =>
    ask(await tokenOf(who), { ...traced(), env: who.env, dropsStateOnError: true });

  expect(await askAs(other)).toMatchObject({ killProvider: true });
  expect(lines).toEqual([]);

  const answer = askAs(user);
  await vi.waitFor(() => expect(lines).toEqual([matching('waiting up to a minute')]), {
    timeout: 20 * SECOND,
  });
  barred.clear();
  expect(await answer).toHaveProperty('token');
  expect(broker.rescues.all).toEqual([{ kind: 'grant' }]);
});

test('a refreshed token has saved the run only once a provider asks for it', async () => {
  const { user, ask, tokenOf, broker } = await setUpBroker();
  broker.rescues.addIfUsed({ kind: 'refresh' });
  expect(broker.rescues.all).toEqual([]);
  const token = await tokenOf(user);
  for (const _ of [1, 2]) await ask(token, traced());
  expect(broker.rescues.all).toEqual([{ kind: 'refresh' }]);
});

describe('a new attempt', () => {
  test('has its own sessions and blocks, while renewals and principals count the whole run', async () => {
    const { user, ask, begin, tokenOf, pass, broker } = await setUpBroker();
    const token = await tokenOf(user);
    await ask(token, traced());
    pass(11 * MINUTE);
    await ask(token, traced());

    const block = { ...broker.sessions[0].block };
    begin({ blocks: new Map([['kubernetes@1', { block, identities: [], variables: [] }]]) });
    expect([broker.sessions, broker.renewals, await broker.principals()]).toEqual([[], 1, [user.arn]]);
    await ask(token, traced());
    expect(broker.sessions.map((session) => session.block === block)).toEqual([true]);
    expect(broker.renewals).toBe(1);
  });

  test("remembers that a token which has since expired was somebody else's", async () => {
    const { aws, ask, begin, tokenOf, pass } = await setUpBroker();
    const token = await tokenOf(aws.addUser('alice'));
    await ask(token);
    pass(HOUR);
    begin();
    expect(await ask(token)).toMatchObject({ token });
  });
});

describe('a plugin', () => {
  test('with only its arguments gets a token as the traced identity, unless that needs the lost secrets', async () => {
    const { ask, nameIn, lines } = await setUpBroker();
    expect([nameIn(await ask(undefined, traced())), lines]).toEqual(['ci', []]);
    const logins = [{ ...traced().logins[0], secrets: true }];
    expect(await ask(undefined, { ...traced(), logins })).toMatchObject({
      error: matching(/cannot evaluate/),
    });
    expect(await ask(undefined, beside())).toEqual({
      error: matching(/no credentials/),
      killProvider: false,
    });
  });

  test('with only its environment gets the original back in silence', async () => {
    const { user, broker, request, tokenOf, lines } = await setUpBroker();
    const token = await tokenOf(user);
    expect(await broker.answer({ ...request(token), spec: undefined })).toMatchObject({ token });
    expect(lines).toEqual([]);
  });

  test('with no parent mints by itself, and never guesses an identity', async () => {
    const { aws, user, request, tokenOf, nameIn } = await setUpBroker();
    const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => stderr.mockRestore());
    const alice = aws.addUser('alice');
    const [valid, expired] = [await tokenOf(alice, 2 * SECOND), await tokenOf(alice, HOUR)];

    expect(nameIn(await answerStandalone(request(expired, traced())))).toBe('ci');
    expect(nameIn(await answerStandalone(request(await tokenOf(user, HOUR), beside())))).toBe('ci');
    expect(await answerStandalone(request(valid, traced()))).toMatchObject({ token: valid });
    expect(await answerStandalone(request(expired, beside()))).toMatchObject({ token: expired });
  });
});
