import { expect, test } from 'vitest';
import { whyStateDiffers } from '../../../src/run/retry/state-watch.ts';

const state = (serial: number, lineage = 'a', checks = [1, 2]) =>
  JSON.stringify({ serial, lineage, check_results: checks });

test.for([
  ['the same state', state(1), state(1), /^$/],
  ['check results in another order', state(1), state(1, 'a', [2, 1]), /^$/],
  ['no state yet', '', '', /^$/],
  ['a later serial', state(1), state(2), 'another run'],
  ['another lineage', state(1), state(1, 'b'), 'another run'],
  ['a first state', '', state(1), 'another run'],
  ['other encrypted text', '{"encrypted_data":"a"}', '{"encrypted_data":"b"}', 'another run'],
  ['a backend that was down', undefined, state(1), 'cannot read the state'],
  ['a backend that is down', state(1), undefined, 'cannot read the state'],
])('between attempts: %s', ([, left, now, reason]) => {
  expect(whyStateDiffers(left, now) ?? '').toMatch(reason);
});
