import { expect, test } from 'vitest';
import { CLOUDS } from '../../../src/clouds/registry.ts';
import { candidatesFor } from '../../../src/live/broker/identity.ts';
import { SECRETS_VARIABLE, TOKEN_VARIABLE } from '../../../src/live/protocol.ts';

const HOST = 'https://prod.example';
const login = (role, more = {}) => ({ cloud: 'eks', role, provider: `aws.${role}`, ...more });
const pin = (more) => ({ cloud: 'eks', profile: 'pinned', ...more });

function candidates({ logins = [], entries = [], env = {}, variables = [], ...more }) {
  const parsedRequest = { request: { env, cwd: '/' }, spec: { host: HOST, logins }, variables, ...more };
  return candidatesFor(CLOUDS.eks, parsedRequest, entries);
}
const roles = (given) => candidates(given).map(({ role }) => role);
const first = (given) => candidates(given)[0].target;

test('the order is traced, pinned, the providers of this cloud, the environment', () => {
  const logins = [login('default'), login('other'), login('default', { cloud: 'gke' }), login('traced')];
  const order = ['traced', 'pinned', 'default', 'other', 'environment'];
  expect(roles({ logins, entries: [pin({ host: HOST })] })).toEqual(order);
});

test('a data source whose token was not the one chosen is no candidate', () => {
  expect(roles({ logins: [login('traced', { clusters: [] })] })).toEqual(['environment']);
});

test.for([
  [{ host: 'PROD.example:443/' }, true],
  [{ host: 'https://prod.example:6443' }, false],
  [{ host: 'https://prod.example.net' }, false],
  [{ host: HOST, cloud: 'gke' }, false],
  [{ name: 'prod' }, false],
  [{ tokenEnv: 'TF_VAR_token' }, true],
  [{ tokenEnv: 'TF_VAR_token', host: 'https://staging.example' }, false],
])('whether %o pins a block that takes var.token: %s', ([entry, pins]) => {
  expect(roles({ entries: [pin(entry)], variables: ['TF_VAR_token'] }).includes('pinned')).toBe(pins);
});

test('an entry with no identity only says where the cluster is', () => {
  const entries = [{ cloud: 'eks', host: HOST, name: 'prod', region: 'us-east-1' }];
  expect(candidates({ logins: [login('default')], entries })).toMatchObject([
    { role: 'default', target: { cluster: { name: 'prod', location: 'us-east-1' } } },
    { role: 'environment', target: { identity: { arguments: { region: 'us-east-1' } } } },
  ]);
});

test("the data source's cluster outranks the entry's", () => {
  const logins = [login('traced', { clusters: [{ name: 'traced' }] })];
  const entries = [pin({ host: HOST, name: 'pinned', region: 'us-east-1' })];
  expect(first({ logins, entries }).cluster).toEqual({ host: HOST, name: 'traced' });
});

test("an identity's arguments are whole, from all three places, or it has no target", () => {
  const logins = [login('traced', { arguments: { region: 'r' }, secrets: true, partial: true })];
  const secrets = { logins: [{ token: 't' }] };
  const known = [{ cloud: CLOUDS.eks, provider: 'aws', arguments: { secret_key: 's' } }];
  const whole = { region: 'r', token: 't', secret_key: 's' };
  expect(first({ logins, secrets, known }).identity.arguments).toEqual(whole);
  expect(first({ logins, known })).toBeUndefined();
  expect(first({ logins, secrets })).toBeUndefined();
});

test("a root provider that a child module's override cannot name is a candidate", () => {
  const known = [{ cloud: CLOUDS.eks, role: 'default', provider: 'aws', arguments: { profile: 'root' } }];
  expect(first({ known }).identity.arguments).toEqual({ profile: 'root' });
});

test('a credential program does not see what the override passed to the plugin', () => {
  const env = { AWS_PROFILE: 'p', [TOKEN_VARIABLE]: 'token', [SECRETS_VARIABLE]: 'secrets' };
  expect(first({ env }).identity.env).toEqual({ AWS_PROFILE: 'p' });
});
