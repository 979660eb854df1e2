import { expect, it } from 'vitest';
import { haltMessages } from '../../../src/run/attempt/killed-providers.ts';

it('blames --strict for a stopped provider only when it is on', () => {
  const contacts = [{ halted: 'dead', stranded: 'no login', label: 'provider "kubectl"', block: {} }];
  expect(haltMessages(contacts, true)[0]).toContain('because --strict');
  expect(haltMessages(contacts, false)[0]).toContain('which has no other credentials');
});
