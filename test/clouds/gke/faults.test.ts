import { expect, test, vi } from 'vitest';
import { failure, setUp } from './setup.ts';

const KEY = { type: 'service_account', client_email: 'a@b.example', private_key: 'hunter2' };

test.each([
  [{ credentials: 'keys/gone.json' }, {}, 'keys/gone.json does not exist'],
  [{}, { GOOGLE_CREDENTIALS: 'hunter2/aGVsbG8=' }, 'GOOGLE_CREDENTIALS is not JSON'],
  [{ credentials: '{"private_key": hunter2}' }, {}, 'is not a JSON object'],
  [{ credentials: '{"type": "hunter2"}' }, {}, 'has no usable "type"'],
  [{ credentials: JSON.stringify({ ...KEY, client_email: '' }) }, {}, 'has no usable "client_email"'],
  [{ credentials: JSON.stringify(KEY) }, {}, 'the private_key of a@b.example is not a PEM key'],
  [{}, { GOOGLE_APPLICATION_CREDENTIALS: 'gone.json' }, 'cannot read gone.json, named by GOOGLE_APPLICATION'],
  [{}, { GOOGLE_APPLICATION_CREDENTIALS: JSON.stringify(KEY) }, 'cannot read the file'],
  [{ scopes: 'hunter2' }, {}, "the google provider's scopes is missing or has the wrong type"],
  [
    { external_credentials: [{ identity_token: 'hunter2' }] },
    {},
    'external_credentials.0.audience is missing',
  ],
])('bad input is named and not quoted: %#', async (args, env, expected) => {
  const { google, mint } = await setUp();
  const message = await failure(mint(args, env));
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
  expect(google.calls).toEqual([]);
});

test('a key reads the same with a byte order mark or as UTF-16', async () => {
  const { google, mintedAs, write } = await setUp();
  const { email, json } = google.serviceAccount('deploy');
  for (const encoding of ['utf8', 'utf16le']) {
    expect(
      await mintedAs({ credentials: write('key.json', Buffer.from(`\ufeff${json}\r\n`, encoding)) }),
    ).toBe(email);
  }
});

test("another account's key is refused", async () => {
  const { google, mint } = await setUp();
  const { email } = google.serviceAccount('deploy');
  const credentials = JSON.stringify({ ...google.serviceAccount('other').key, client_email: email });
  expect(await failure(mint({ credentials }))).toContain(
    `cannot log in as ${email}: oauth2.googleapis.com answered 400 (invalid_grant: Invalid JWT Signature.). Check that the key`,
  );
});

test('a busy server is tried again, but not for ever', async () => {
  const { google, mint, mintedAs } = await setUp();
  const { email, json: credentials } = google.serviceAccount('deploy');
  const busy = (status) => ({ status, body: '' });
  google.failNext('token', busy(429));
  expect(await mintedAs({ credentials })).toBe(email);
  google.failNext('token', busy(500), busy(502), busy(503));
  expect(await failure(mint({ credentials }))).toMatch(/answered 503; try again later$/);
});

test.each([
  ['a page', { body: '<html>Sign in to the network</html>' }, 'a reply that tfauth cannot read'],
  ['no token', { body: { expires_in: 3600 } }, 'a reply that tfauth cannot read'],
  ['a redirect', { status: 307, headers: { location: '/token' }, body: '' }, 'answered 307'],
  ['a dropped connection', 'reset', 'cannot reach oauth2.googleapis.com'],
])('%s is an error', async (_name, outcome, expected) => {
  const { google, mint } = await setUp();
  google.failNext('token', outcome);
  expect(await failure(mint({ credentials: google.serviceAccount('deploy').json }))).toContain(expected);
  expect(google.calls).toHaveLength(1);
});

test('the signal ends a request that hangs', async () => {
  const { google, client, request } = await setUp();
  const controller = new AbortController();
  google.failNext('token', 'hang');
  const args = { credentials: google.serviceAccount('deploy').json };
  const message = failure(client.mint({ ...request(args), signal: controller.signal }));
  await vi.waitUntil(() => google.calls.length > 0, { timeout: 20_000, interval: 5 });
  controller.abort();
  expect(await message).toMatch(/oauth2\.googleapis\.com .*did not answer in time/);
});

test('TLS is verified, against SSL_CERT_FILE or SSL_CERT_DIR', async () => {
  const { google, mint, mintedAs } = await setUp();
  const { email, json: credentials } = google.serviceAccount('deploy');
  expect(await mintedAs({ credentials }, { SSL_CERT_FILE: 'absent' })).toBe(email);
  expect(await mintedAs({ credentials }, { SSL_CERT_DIR: 'absent' })).toBe(email);
  const message = await failure(mint({ credentials }, { SSL_CERT_FILE: 'absent', SSL_CERT_DIR: 'absent' }));
  expect(message).toContain('name its CA in SSL_CERT_FILE');
});
