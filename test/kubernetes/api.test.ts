import dns from 'node:dns';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { clusterGet, probeCluster } from '../../src/kubernetes/api.ts';
import { createAuthority } from '../lab/certificates.ts';
import { serve } from '../lab/serve.ts';

const authority = createAuthority();
const route = { ca: authority.cert };
const never = new AbortController().signal;
const status = (code, message = '') => ({ status: code, body: { kind: 'Status', message } });
const user = (username, groups?) => ({ status: 201, body: { status: { userInfo: { username, groups } } } });

afterEach(() => vi.restoreAllMocks());

async function cluster(handle, { tls = true } = {}) {
  const requests = [];
  const server = await serve(
    (request) => {
      requests.push(request);
      return handle(request);
    },
    tls ? authority.server() : undefined,
  );
  onTestFinished(() => server.close());
  return { host: server.url, route, requests };
}

test.each([
  ['a review', 'secret', user('ci', ['ops']), { outcome: 'accepted', username: 'ci', groups: ['ops'] }],
  [
    'a 403',
    'secret',
    status(403, 'forbidden: User "ci" cannot create'),
    { outcome: 'accepted', username: 'ci' },
  ],
  ['a 403 for nobody', 'secret', status(403, 'User "system:anonymous" cannot'), { outcome: 'anonymous' }],
  ['a review of nobody', undefined, user('system:anonymous'), { outcome: 'anonymous' }],
  ['a 401', 'secret', status(401), { outcome: 'refused' }],
  ['a 401 with no token', undefined, status(401), { outcome: 'anonymous' }],
  ["a firewall's 403", 'secret', { status: 403, body: '<h1>Blocked</h1>' }, { outcome: 'unknown' }],
  ["a portal's 200", 'secret', { body: '<h1>Log in</h1>' }, { outcome: 'unknown' }],
  ['a 503', 'secret', status(503), { outcome: 'unknown', detail: expect.stringContaining('503') }],
  ['a dropped connection', 'secret', 'reset', { outcome: 'unreachable', reason: 'network' }],
])('%s', async (_, token, reply, expected) => {
  const access = await cluster(() => reply);
  expect(await probeCluster(access, token, never)).toMatchObject(expected);
  expect(access.requests.map(({ headers }) => headers.authorization)).toEqual([token && `Bearer ${token}`]);
});

test('a cluster with no reviews is asked for its versions', async () => {
  const access = await cluster(({ url }) =>
    url.pathname === '/api' ? { body: { kind: 'APIVersions' } } : status(404),
  );
  expect(await probeCluster(access, 'secret', never)).toMatchObject({
    outcome: 'accepted',
    username: undefined,
  });
});

test('skew is how far this clock is ahead', async () => {
  const access = await cluster(() => ({
    ...status(401),
    headers: { date: 'Fri, 02 Jan 2026 03:00:00 GMT' },
  }));
  vi.spyOn(Date, 'now').mockReturnValue(Date.parse('2026-01-02T03:20:00.500Z'));
  expect(await probeCluster(access, 'secret', never)).toEqual({ outcome: 'refused', clockSkew: 1_200_000 });
});

test('a host with no scheme is https, and keeps its path', async () => {
  const { host, requests } = await cluster(() => status(404, 'not found'));
  const access = { host: `${host.replace('https://', '')}/k8s/c-1/`, route };
  expect(await clusterGet(access, 'secret', '/api/v1/secrets?limit=1', never)).toMatchObject({
    outcome: 'answered',
    status: 404,
    body: { message: 'not found' },
  });
  expect(requests.map(({ method, url }) => `${method} ${url}`)).toEqual([
    `GET ${host}/k8s/c-1/api/v1/secrets?limit=1`,
  ]);
});

test('a token goes neither over plain http nor to an untrusted host', async () => {
  const plain = await cluster(() => user('ci'), { tls: false });
  const untrusted = { ...(await cluster(() => user('ci'))), route: { ca: createAuthority('other').cert } };
  expect(await probeCluster(plain, 'secret', never)).toMatchObject({ outcome: 'unknown' });
  expect(await probeCluster(untrusted, 'secret', never)).toMatchObject({
    outcome: 'unreachable',
    reason: 'tls',
  });
  expect([plain.requests, untrusted.requests]).toEqual([[], []]);
});

test('a host that never answers times out', async () => {
  const access = await cluster(() => 'hang');
  expect(await probeCluster(access, 'secret', AbortSignal.timeout(20))).toMatchObject({ reason: 'timeout' });
});

test('a closed port refuses the connection', async () => {
  const server = await serve(() => 'hang', authority.server());
  await server.close();
  expect(await probeCluster({ host: server.url, route }, 'secret', never)).toMatchObject({
    reason: 'connection-refused',
  });
});

test('a name that does not resolve is a matter of DNS', async () => {
  const notFound = Object.assign(new Error('getaddrinfo ENOTFOUND'), { code: 'ENOTFOUND' });
  vi.spyOn(dns, 'lookup').mockImplementation((...args) => process.nextTick(args.at(-1), notFound));
  expect(await probeCluster({ host: 'localhost', route }, 'secret', never)).toMatchObject({ reason: 'dns' });
});

test.each(['', 'https://', 'not a host'])('the host %j is unknown, not an exception', async (host) => {
  expect(await probeCluster({ host, route }, 'secret', never)).toMatchObject({ outcome: 'unknown' });
});
