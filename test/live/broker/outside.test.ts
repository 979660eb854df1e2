import { expect, test } from 'vitest';
import { MINUTE } from '../../../src/base/duration.ts';
import { assuming, beside, setUpBroker } from './setup.ts';

const OUTSIDE = { outside: true, name: 'prod' };

test('a token from outside is renewed by the login that signed it, however long ago it expired', async () => {
  const { ask, tokenOf, user, nameIn, lines } = await setUpBroker();
  const dead = await tokenOf(user, 60 * MINUTE);
  const reply = await ask(dead, OUTSIDE);
  expect(reply.token).not.toBe(dead);
  expect([nameIn(reply), lines]).toEqual(['ci', []]);
});

test('a token from outside is renewed for the principal that the cloud named while it lived', async () => {
  const { ask, tokenOf, aws, nameIn, pass, broker, lines, user } = await setUpBroker();
  const role = aws.addRole('deploy', { trusts: [user] });
  const token = await tokenOf(aws.startSession(role));
  const spec = { ...OUTSIDE, ...beside(assuming(role)) };
  await ask(token, spec);
  await broker.principals();
  pass(20 * MINUTE);
  const reply = await ask(token, spec);
  expect(lines).toEqual([]);
  expect(reply.token).not.toBe(token);
  expect(nameIn(reply)).toBe('deploy');
});

test('nobody is guessed for an expired token from outside, as they are for a variable', async () => {
  const { ask, tokenOf, aws, nameIn, lines } = await setUpBroker();
  const dead = await tokenOf(aws.addUser('alice'), 60 * MINUTE);
  expect((await ask(dead, { ...OUTSIDE, ...beside() })).token).toBe(dead);
  expect(lines).toEqual([expect.stringMatching(/cannot renew the expired token .* \.tfauth\.yaml/)]);
  expect(nameIn(await ask(dead, { name: 'prod', ...beside() }))).toBe('ci');
});

test.for([
  ['this host', undefined, 'ci'],
  ['another host', 'https://other.example', 'alice'],
])('an entry for %s that names no principal', async ([, other, expected]) => {
  const settings = (host) => ({ clusters: [{ cloud: 'eks', host: other ?? host }] });
  const { ask, tokenOf, aws, nameIn, pass } = await setUpBroker(settings);
  const token = await tokenOf(aws.addUser('alice'));
  pass(20 * MINUTE);
  const reply = await ask(token, OUTSIDE);
  expect(reply.token === token ? 'alice' : nameIn(reply)).toBe(expected);
});

test('--strict leaves a valid token from outside to work, although it cannot be renewed', async () => {
  const { ask, tokenOf, aws } = await setUpBroker({ strict: true });
  const token = await tokenOf(aws.addUser('alice'));
  expect(await ask(token, OUTSIDE)).toMatchObject({ token });
  expect(await ask(token, { name: 'prod' })).toMatchObject({ killProvider: true });
});

test('the cluster that client-go names beats the spec, so an entry for the old host does not apply', async () => {
  const settings = () => ({ clusters: [{ cloud: 'eks', name: 'prod', host: 'https://usual.example' }] });
  const { broker, request, user, tokenOf, host } = await setUpBroker(settings);
  const KUBERNETES_EXEC_INFO = JSON.stringify({ spec: { cluster: { server: host } } });
  const env = { ...user.env, KUBERNETES_EXEC_INFO };
  const asked = request(await tokenOf(user), { ...OUTSIDE, host: 'https://usual.example', env });
  const { access, candidates } = broker.sessionFor(asked);
  expect([access.host, candidates.map(({ role }) => role)]).toEqual([host, ['environment']]);
});
