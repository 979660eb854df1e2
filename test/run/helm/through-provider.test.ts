import { expect, test } from 'vitest';
import { AttemptOutput } from '../../../src/run/helm/attempt-output.ts';
import { failureOf } from '../../../src/run/helm/cluster/through-provider.ts';
import { parseInvocation } from '../../../src/terraform/command-line/arguments.ts';

const ERRORS = {
  403: 'query: failed to query with labels: secrets is forbidden: User "ci" cannot list resource "secrets"',
  401: 'Kubernetes cluster unreachable: the server has asked for the client to provide credentials',
  anonymous: 'secrets is forbidden: User "system:anonymous" cannot list resource "secrets"',
  down: 'Kubernetes cluster unreachable: Get "https://a.example/version": dial tcp: connection refused',
};

test.for([
  [403, { isSettled: false, hasTunnel: true, isLive: true }, 'a cause'],
  [401, { isSettled: false }, 'a cause'],
  [401, { isLive: true }, 'a cause unless the plugin runs'],
  ['anonymous', {}, 'a cause'],
  ['anonymous', { isSettled: false }, 'no cause'],
  ['down', { isLive: true }, 'a cause'],
  ['down', { isSettled: false }, 'no cause'],
  ['down', { isSettled: false, wasFound: true }, 'a cause'],
  ['down', { hasTunnel: true, wasFound: true }, 'no cause'],
] as const)("the provider's error %s with %j is %s", ([error, given, expected]) => {
  const { isSettled, ...rest } = {
    isSettled: true,
    isLive: false,
    wasFound: false,
    hasTunnel: false,
    ...given,
  };
  const fault = failureOf({ kind: 'error', message: ERRORS[error], isSettled }, rest)?.fault;
  expect(fault ? `a cause${fault.mayBeCured ? ' unless the plugin runs' : ''}` : 'no cause').toBe(expected);
});

test("a release that runs may be this run's own, until each creation has given another name", () => {
  const output = new AttemptOutput(parseInvocation(['apply'], {}), undefined);
  const creation = { address: 'helm_release.a', action: 'create' } as const;
  expect(output.mayHaveInstalled('web')).toBe(false);
  output.progress({ ...creation, stage: 'started' });
  expect(output.mayHaveInstalled('web')).toBe(true);
  output.progress({ ...creation, stage: 'completed', id: 'db' });
  expect([output.mayHaveInstalled('web'), output.mayHaveInstalled('db')]).toEqual([false, true]);
});
