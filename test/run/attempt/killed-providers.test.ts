import { expect, it } from 'vitest';
import { killedProviderMessages } from '../../../src/run/attempt/killed-providers.ts';

it('blames --strict for a stopped provider only when it is on', () => {
  const sessions = [{ killed: 'expired', renewalError: 'no login', label: 'provider "kubectl"', block: {} }];
  expect(killedProviderMessages(sessions, true)[0]).toContain('because --strict');
  expect(killedProviderMessages(sessions, false)[0]).toContain('which has no other credentials');
});
