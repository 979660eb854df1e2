import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod/mini';
import { callCloud, DIRECT, describeFailure, parseReply } from '../../src/clouds/http.ts';
import { createAuthority } from '../lab/certificates.ts';
import { serve } from '../lab/serve.ts';

/** Starts a server that gives these outcomes in turn. */
async function setUp(outcomes, tls?) {
  const server = await serve(() => outcomes.shift() ?? { body: 'ok' }, tls);
  const cwd = mkdtempSync(join(tmpdir(), 'tfauth-http-'));
  onTestFinished(async () => {
    await server.close();
    rmSync(cwd, { recursive: true });
  });
  const call = (request = {}, env = {}, signal = new AbortController().signal) =>
    callCloud(new URL(server.url), request, { env, cwd, signal });
  return { server, cwd, call };
}

const failing = (...statuses) => statuses.map((status) => ({ status, body: '' }));

test.each([
  [[429, 500], {}, 200],
  [[500, 502, 503], {}, 503],
  [[403], {}, 403],
  [[503], { once: true }, 503],
])('after %j, a call with %j ends in %i', async (statuses, request, expected) => {
  const { call } = await setUp(failing(...statuses));
  expect((await call(request)).status).toBe(expected);
});

test("a server is trusted by Terraform's environment, also on a direct route, unless the route has a CA", async () => {
  const authority = createAuthority();
  const { cwd, call } = await setUp([], authority.server());
  writeFileSync(join(cwd, 'ca.pem'), authority.cert);
  const env = { SSL_CERT_FILE: 'ca.pem' };
  expect((await call({ route: DIRECT }, env)).body).toBe('ok');
  await expect(call()).rejects.toThrow('name its CA in SSL_CERT_FILE');
  const route = { ca: createAuthority('other').cert };
  await expect(call({ route, caOptions: 'ca_bundle' }, env)).rejects.toThrow('name its CA in ca_bundle');
});

test("an https proxy is trusted by Terraform's environment, also for a plain http URL", async () => {
  const authority = createAuthority();
  const { cwd, call } = await setUp([]);
  const { server: proxy } = await setUp([], authority.server());
  writeFileSync(join(cwd, 'ca.pem'), authority.cert);
  const request = { route: { proxy: proxy.url } };
  await expect(call(request)).rejects.toThrow(/through the proxy .*name its CA/);
  // This server passes the handshake, and then drops the CONNECT request.
  await expect(call(request, { SSL_CERT_FILE: 'ca.pem' })).rejects.toThrow(/CONNECT.*check the network/);
});

test('a failure names the service, and keeps the code by which the AWS SDK retries', async () => {
  const { call } = await setUp(['reset', 'hang']);
  await expect(call({ service: 'STS' })).rejects.toMatchObject({
    message: expect.stringMatching(/^cannot reach STS at 127\.0\.0\.1:\d+ \(/),
    code: 'ECONNRESET',
  });
  await expect(call({}, {}, AbortSignal.timeout(50))).rejects.toThrow('did not answer in time');
});

test.each([
  [
    { error: 'invalid_grant', error_description: 'bad s3cret\r\nTrace ID: 1' },
    ', invalid_grant: bad [redacted]',
  ],
  [{ error: { code: 400, status: 'INVALID', message: 'bad b3arer' } }, ', INVALID: bad [redacted]'],
  ['\ufeff{"error":{"code":"Denied","message":"two\\nlines"}}', ', Denied: two lines'],
  [{ message: 'Bad credentials' }, ', Bad credentials'],
  ['<html>s3cret', ''],
])("the error in %j is quoted on one line, without the request's secrets", async (body, expected) => {
  const { call } = await setUp([{ status: 400, body }]);
  const request = {
    method: 'POST',
    body: 'client_secret=s3cret',
    headers: { authorization: 'Bearer b3arer' },
  };
  expect(describeFailure(await call(request))).toBe(`HTTP 400${expected}`);
});

test('a reply may begin with a byte order mark, and a bad one is not quoted', () => {
  const schema = z.object({ token: z.string() });
  expect(parseReply(schema, '\ufeff{"token":"a"}', 'STS')).toEqual({ token: 'a' });
  expect(() => parseReply(schema, '{"token":s3cret}', 'STS')).toThrow(/^(?!.*s3cret)STS sent a reply/);
});
