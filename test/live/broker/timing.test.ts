import fc from 'fast-check';
import { expect, test } from 'vitest';
import { HOUR, MINUTE, SECOND } from '../../../src/base/duration.ts';
import { CLOUDS } from '../../../src/clouds/registry.ts';
import { Timing } from '../../../src/live/broker/minter.ts';

const eks = new Timing(CLOUDS.eks, undefined);

test.for([
  ['eks', undefined, 5 * MINUTE, 30 * SECOND],
  ['gke', undefined, 20 * MINUTE, 2 * MINUTE],
  ['eks', 3 * MINUTE, MINUTE, 6 * SECOND],
  ['eks', HOUR, 5 * MINUTE, 30 * SECOND],
])('margins scale with the life of a token of %s limited to %s ms', ([cloud, limit, margin, pause]) => {
  expect(new Timing(CLOUDS[cloud], limit)).toMatchObject({ margin, pause });
});

test.for([
  [undefined, { issuedAt: 0, expiresAt: HOUR }, HOUR],
  [10 * MINUTE, { issuedAt: 0, expiresAt: HOUR }, 10 * MINUTE],
  [10 * MINUTE, { issuedAt: 0, expiresAt: MINUTE }, MINUTE],
  [10 * MINUTE, { expiresAt: HOUR }, 10 * MINUTE],
  [10 * MINUTE, {}, undefined],
])('a limit of %s ms on a token with %o', ([limit, facts, expiry]) => {
  expect(new Timing(CLOUDS.gke, limit).expiryOf(facts)).toBe(expiry);
});

test.for([
  ['a new token, with a third of its life left', 15 * MINUTE, 10 * MINUTE],
  ['an old token, after a pause', 2 * MINUTE, 30 * SECOND],
  ['an expiring token, before it expires', 20 * SECOND, 5 * SECOND],
  ['a token of unknown age, after a pause', undefined, 30 * SECOND],
])('a provider asks again for %s', ([, validUntil, renewAt]) => {
  expect(eks.renewAt(validUntil, 0)).toBe(renewAt);
});

test('the advertised expiry is always before the real one', () => {
  const time = fc.integer({ min: 0, max: 2 * HOUR });
  const isEarly = (limit, validUntil, now) =>
    new Timing(CLOUDS.gke, limit + 1).renewAt(validUntil, now) < validUntil;
  fc.assert(fc.property(time, time, time, isEarly), { seed: 1 });
});
