import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/base/duration.ts';
import { setUpBroker, traced } from './setup.ts';

const matching = (pattern) => expect.stringMatching(pattern);

const RIGHTS = {
  admin: () => true,
  edit: ({ verb }) => verb !== '*',
  read: ({ verb }) => ['get', 'list'].includes(verb),
  none: () => false,
  'edit in listed': ({ namespace }) => namespace === 'listed',
  'edit in written': ({ namespace }) => namespace === 'written',
  'read in written': ({ verb, namespace }) => verb === 'get' && namespace === 'written',
};

test('a token from the same keys is replaced with no request to the cluster', async () => {
  const { user, ask, tokenOf, heard } = await setUpBroker();
  const token = await tokenOf(user, MINUTE);
  expect([(await ask(token, traced())).token === token, heard]).toEqual([false, []]);
});

describe('a stored token', () => {
  test.for([
    ['read', 'admin', 'ci', 0],
    ['read', 'edit in listed', 'ci', 0],
    ['read in written', 'edit in written', 'ci', 0],
    ['edit', 'edit', 'ci', 0],
    ['admin', 'none', 'planner', 1],
    ['admin', 'edit', 'planner', 1],
    ['edit', 'edit in listed', 'planner', 1],
    ['edit in written', 'read', 'planner', 1],
    ['none', 'none', 'planner', 0],
  ])('with the rights "%s", where the login has "%s", serves as %s', async ([had, has, name, warnings]) => {
    // Under --strict too, since the login may well have all the rights that the run needs.
    const { aws, user, ask, limits, tokenOf, nameIn, pass, lines } = await setUpBroker({ strict: true });
    const planner = aws.addUser('planner');
    limits.set(planner.arn, RIGHTS[had]).set(user.arn, RIGHTS[has]);
    const token = await tokenOf(planner, MINUTE);

    expect(nameIn(await ask(token, traced()))).toBe(name);
    expect(lines).toEqual(Array(warnings).fill(matching(/planner, but .*\/ci, who has fewer rights/)));
    pass(14 * MINUTE);
    expect(nameIn(await ask(token, traced()))).toBe('ci');
  });

  test('is replaced as soon as its session ends', async () => {
    const { aws, user, ask, limits, tokenOf, nameIn } = await setUpBroker();
    limits.set(user.arn, RIGHTS.edit);
    const session = aws.startSession(aws.addRole('planner'));
    const token = await tokenOf(session, MINUTE);
    expect(nameIn(await ask(token, traced()))).toBe('planner');
    aws.endSession(session);
    expect(nameIn(await ask(token, traced()))).toBe('ci');
  });
});

test.for([
  ['admin', 'ci', 0],
  ['read', 'ci', 1],
  ['none', 'alice', 2],
])(
  'a token of another session serves to its end; after it, where the login has "%s", the user is %s',
  async ([has, name, warnings]) => {
    const { aws, ask, limits, tokenOf, signerOf, pass, lines } = await setUpBroker();
    const role = aws.addRole('deploy');
    const [alice, ci] = ['alice', 'ci'].map((each) =>
      aws.startSession(role, { name: each, lifetimeMs: 2 * HOUR }),
    );
    limits.set(ci.arn, RIGHTS[has]);
    const token = await tokenOf(alice);
    const served = async () => (await ask(token, { env: ci.env })).token;

    expect(await served()).toBe(token);
    pass(14 * MINUTE);
    expect(await served()).toBe(token);
    pass(2 * MINUTE);
    const last = await served();
    expect(last === token ? 'alice' : signerOf(last).arn.split('/').at(-1)).toBe(name);
    expect(lines).toEqual(
      Array(warnings).fill(matching(/deploy\/alice, but .*deploy\/ci, who has fewer rights/)),
    );
  },
);

describe("where this machine's clock is wrong", () => {
  test.for([
    [-20, '20m behind'],
    [-10, '10m behind'],
    [20, '20m ahead of'],
  ])('by %d minutes, a good token is kept for the life that it really has', async ([minutes, words]) => {
    const { user, ask, clock, tokenOf, lines } = await setUpBroker();
    clock.skew = minutes * MINUTE;
    const token = await tokenOf(user, clock.skew);
    expect(await ask(token, { name: 'prod' })).toMatchObject({ token });
    expect(lines).toEqual([matching(`clock is ${words} the cluster's.* good for 15m`)]);
  });

  test('helm 3 is killed once that token has expired', async () => {
    const { user, ask, clock, tokenOf, pass } = await setUpBroker();
    clock.skew = -20 * MINUTE;
    const [token, spec] = [await tokenOf(user, clock.skew), { ...traced(), dropsStateOnError: true }];
    expect(await ask(token, spec)).toMatchObject({ token });
    pass(16 * MINUTE);
    expect(await ask(token, spec)).toMatchObject({ killProvider: true });
  });

  test('a login that the cloud refuses is reported with the clock', async () => {
    const { aws, user, ask, clock, tokenOf, lines } = await setUpBroker();
    clock.skew = -20 * MINUTE;
    aws.fail('deny', { action: 'ListClusters' });
    const token = await tokenOf(user, clock.skew);
    expect(await ask(token)).toMatchObject({ token });
    expect(lines).toEqual([matching(/Also, this machine's clock is 20m behind/)]);
  });
});

test('with STS out of reach, the cluster says that new keys are the same user', async () => {
  const { aws, ask, tokenOf, signerOf, lines } = await setUpBroker();
  const role = aws.addRole('deploy');
  const [first, second] = [aws.startSession(role), aws.startSession(role)];
  aws.fail('down', { action: 'GetCallerIdentity' });
  const { token } = await ask(await tokenOf(first), { env: second.env, name: 'prod' });
  expect([signerOf(token), lines]).toEqual([second, []]);
});
