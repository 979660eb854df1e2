import { describe, expect, test, vi } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/base/duration.ts';
import { keysOf } from '../../clouds/eks/setup.ts';
import { assuming, setUpBroker, traced } from './setup.ts';

// Waits and pauses pass at a hundred times their speed while `haste` is on.
const time = vi.hoisted(() => ({ haste: false }));
vi.mock('node:timers/promises', async (original) => {
  const timers = await original();
  const setTimeout = (delay, ...rest) => timers.setTimeout(time.haste ? delay / 100 : delay, ...rest);
  return { ...timers, setTimeout };
});

const matching = (pattern) => expect.stringMatching(pattern);

/** A provider that assumes a role, and has had its first token. */
async function midApply(settings) {
  time.haste = false;
  const setup = await setUpBroker(settings);
  const { aws, user, tokenOf } = setup;
  const role = aws.addRole('deploy', { trusts: [user] });
  const original = await tokenOf(aws.startSession(role));
  const ask = () => setup.ask(original, traced(assuming(role)));
  return { ...setup, ask, first: await ask() };
}

describe('an outage of STS', () => {
  test.for(['throttle', 'error', 'down', 'hang'])(
    '(%s) is ridden out on the token in hand',
    async (fault) => {
      const { aws, ask, first, pass, lines } = await midApply();
      aws.fail(fault);
      time.haste = fault === 'hang';
      pass(14 * MINUTE + 10 * SECOND);

      const during = await ask();
      expect(during.token).toBe(first.token);
      expect(during.renewAt - Date.now()).toBe(30 * SECOND);
      expect(lines).toEqual([matching(/^tfauth: cannot renew .* good for 50s\.$/)]);
    },
  );

  test('is waited out when the machine wakes with an expired token', async () => {
    const { aws, ask, pass, nameIn, lines } = await midApply();
    pass(8 * HOUR);
    aws.fail('down', { times: 3 });
    expect([nameIn(await ask()), lines]).toEqual(['deploy', []]);
  });

  test('that outlasts the wait is not waited out again for each request', async () => {
    time.haste = false;
    const { aws, user, ask, tokenOf, callsOf, nameIn } = await setUpBroker();
    const role = aws.addRole('deploy', { trusts: [user] });
    const [token, spec] = [await tokenOf(aws.startSession(role), HOUR), traced(assuming(role))];
    const fix = aws.fail('deny');
    expect([await ask(token, spec), await ask(token, spec)]).toMatchObject([{ token }, { token }]);
    expect(callsOf('AssumeRole')).toHaveLength(3 + 1);
    fix();
    expect(nameIn(await ask(token, spec))).toBe('deploy');
  });

  test('at the first request leaves the original in use, with one warning', async () => {
    time.haste = false;
    const { aws, user, ask, tokenOf, pass, nameIn, lines } = await setUpBroker();
    const role = aws.addRole('deploy', { trusts: [user] });
    const [token, spec] = [await tokenOf(aws.startSession(role)), traced(assuming(role))];
    const fix = aws.fail('deny');
    expect([await ask(token, spec), await ask(token, { ...spec, block: 'helm@1' })]).toMatchObject([
      { token },
      { token },
    ]);
    fix();
    pass(20 * MINUTE);
    expect(nameIn(await ask(token, spec))).toBe('deploy');
    expect(lines).toEqual([matching(/cannot renew .*AccessDenied/)]);
  });
});

test('a token is kept fresh while no provider asks', async () => {
  const { broker, pass, first } = await midApply({ tokenLifetime: 1500 });
  const { target } = broker.sessions[0].renewal.identity;
  pass(MINUTE);
  await vi.waitUntil(() => broker.minter.cached(target).validUntil > Date.now(), { timeout: 20 * SECOND });
  expect(broker.minter.cached(target).token).not.toBe(first.token);
});

test('the end of a login that cannot be renewed is announced once, a lifetime ahead', async () => {
  const { aws, ask, pass, broker, lines } = await setUpBroker();
  const exp = Math.floor((Date.now() + HOUR) / SECOND);
  const jwt = `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
  const { arn } = aws.addRole('web', { webIdentityTokens: [jwt], sessionLifetimeMs: 20 * MINUTE });
  const spec = traced({ assume_role_with_web_identity: [{ role_arn: arn, web_identity_token: jwt }] });
  await ask(undefined, spec);
  expect([await broker.principals(), lines]).toEqual([[arn], []]);

  pass(50 * MINUTE);
  aws.roles.get(arn).sessionLifetimeMs = 10 * MINUTE - SECOND;
  await ask(undefined, spec);
  pass(6 * MINUTE);
  aws.roles.get(arn).sessionLifetimeMs = 3 * MINUTE;
  await ask(undefined, spec);
  const end = new Date(exp * SECOND).toISOString().slice(11, 19);
  expect(lines).toEqual([matching(`ends at ${end} UTC, and tfauth cannot renew it`)]);
});

describe('a profile that is rewritten in mid-run', () => {
  async function loggedIn() {
    time.haste = false;
    const setup = await setUpBroker();
    const { aws, write, tokenOf, broker } = setup;
    const role = aws.addRole('deploy');
    function logIn(as) {
      const session = aws.startSession(as, { lifetimeMs: 8 * HOUR });
      write('.aws/credentials', `[default]\n${keysOf(session)}aws_session_token = ${session.sessionToken}\n`);
      return session;
    }
    const original = await tokenOf(logIn(role));
    const ask = () => setup.ask(original, { ...traced(), env: {} });
    const first = await ask();
    await broker.principals();
    return { ...setup, role, logIn, ask, first };
  }

  test('is followed when its new keys are the same principal, even after the last token has expired', async () => {
    const { role, logIn, ask, pass, signerOf, lines } = await loggedIn();
    const session = logIn(role);
    pass(HOUR);
    expect([signerOf((await ask()).token), lines]).toEqual([session, []]);
  });

  test('is not followed to another principal', async () => {
    const { aws, role, logIn, ask, first, pass, nameIn, lines } = await loggedIn();
    logIn(aws.addRole('admin'));
    pass(11 * MINUTE);
    expect((await ask()).token).toBe(first.token);
    expect(lines).toEqual([matching(/changed from \S+role\/deploy to \S+role\/admin/)]);

    logIn(role);
    pass(HOUR);
    expect(nameIn(await ask())).toBe('deploy');
  });

  test('is not followed until STS says whose the new keys are', async () => {
    const { aws, role, logIn, ask, first, pass } = await loggedIn();
    logIn(role);
    pass(11 * MINUTE);
    const fix = aws.fail('error');
    expect((await ask()).token).toBe(first.token);
    fix();
    expect((await ask()).token).not.toBe(first.token);
  });
});
