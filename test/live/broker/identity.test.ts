import { expect, test } from 'vitest';
import { chooseIdentity } from '../../../src/live/broker/identity.ts';

/** Each candidate is its role and how it compares: `same`, `different`, `too-late`, `fails` or `unevaluated`. */
async function choose(original, outcomes, options = {}) {
  const candidates = Object.entries(outcomes).map(([role, outcome]) => {
    return { role, label: role, target: outcome === 'unevaluated' ? undefined : { outcome } };
  });
  async function compare({ outcome }) {
    if (outcome === 'fails') throw new Error('the cloud is down');
    return { outcome, theirs: { label: 'alice' }, ours: { label: 'bob' } };
  }
  const [state, stored] = original?.split(' ') ?? [];
  const choice = await chooseIdentity({
    original: state && { state, isStored: Boolean(stored), compare },
    candidates,
    strict: false,
    knowsConfiguration: true,
    ...options,
  });
  return choice.refusal ?? `${choice.identity.role}${choice.assumed ? ', assumed' : ''}`;
}

const DIFFERS = (who) => `it is for alice, but ${who} logs in as bob`;
const matching = (pattern) => expect.stringMatching(pattern);

test.for([
  ['valid', { traced: 'same', pinned: 'same' }, 'traced'],
  ['valid', { traced: 'different', pinned: 'same', environment: 'same' }, DIFFERS('traced')],
  ['valid', { traced: 'unevaluated', environment: 'same' }, 'environment'],
  ['valid', { traced: 'unevaluated', environment: 'different' }, matching(/cannot evaluate .* of traced/)],
  ['valid stored', { traced: 'different' }, 'traced'],
  ['expired-in-run', { traced: 'too-late', pinned: 'too-late' }, 'traced'],
  ['expired-at-start stored', { traced: 'too-late', pinned: 'too-late' }, 'traced'],
  ['expired-at-start', { traced: 'unevaluated', default: 'same' }, matching(/cannot evaluate/)],
  [undefined, { traced: 'same', environment: 'same' }, 'traced'],
])('a traced token that is %s, with %o', async ([original, outcomes, expected]) => {
  expect(await choose(original, outcomes)).toEqual(expected);
});

test.for([
  ['valid', { pinned: 'different', default: 'fails', other: 'same' }, 'other'],
  ['valid', { pinned: 'different', environment: 'fails' }, DIFFERS('pinned')],
  ['valid stored', { default: 'different', environment: 'different' }, DIFFERS('default')],
  ['valid', {}, 'tfauth has no identity to mint as'],
  ['expired-in-run', { pinned: 'too-late', environment: 'same' }, 'environment'],
  ['expired-in-run', { pinned: 'too-late', default: 'too-late' }, 'pinned, assumed'],
  ['expired-in-run', { pinned: 'different' }, DIFFERS('pinned')],
  ['expired-in-run', { default: 'too-late', environment: 'fails' }, matching(/^it expired before .* Pin/)],
  ['expired-at-start', { pinned: 'too-late', default: 'same' }, 'pinned, assumed'],
  ['expired-at-start', { default: 'too-late', other: 'same', environment: 'same' }, 'default, assumed'],
  ['expired-at-start', { other: 'same', environment: 'too-late' }, 'environment, assumed'],
  ['expired-at-start', { default: 'unevaluated', environment: 'same' }, matching(/cannot evaluate/)],
])('an untraced token that is %s, with %o', async ([original, outcomes, expected]) => {
  expect(await choose(original, outcomes)).toEqual(expected);
});

test.for(['valid', 'expired-in-run'])(
  'the question stays open while the likeliest login fails (%s)',
  async (state) => {
    await expect(choose(state, { default: 'fails', environment: 'different' })).rejects.toThrow('is down');
  },
);

test('--strict takes a pin or a traced identity for an expired token, and guesses nothing', async () => {
  const strictly = (outcomes) => choose('expired-at-start', outcomes, { strict: true });
  expect(await strictly({ default: 'same', environment: 'same' })).toMatch(/^--strict forbids/);
  expect(await strictly({ pinned: 'too-late', default: 'same' })).toBe('pinned, assumed');
  expect(await strictly({ traced: 'too-late' })).toBe('traced');
});

test('the environment is no fallback where the configuration may have a provider of its own', async () => {
  const choice = await choose('expired-at-start', { environment: 'same' }, { knowsConfiguration: false });
  expect(choice).toMatch(/cannot tell whose/);
});
