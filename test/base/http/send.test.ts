import { once } from 'node:events';
import https from 'node:https';
import { expect, onTestFinished, test } from 'vitest';
import { send } from '../../../src/base/http/send.ts';
import { createAuthority } from '../../lab/certificates.ts';

test('a trusted certificate need not be a root, as in Go', async () => {
  const authority = createAuthority();
  const own = authority.server();
  const server = https.createServer(own, (_, response) => response.end('hello'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = new URL(`https://127.0.0.1:${server.address().port}`);
  const trusting = (ca) => send(url, { route: { ca }, signal: new AbortController().signal });

  expect((await trusting(own.cert)).body).toBe('hello');
  await expect(trusting(authority.server().cert)).rejects.toThrow('certificate');
});
