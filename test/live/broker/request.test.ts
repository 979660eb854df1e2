import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { probe } from '../../../src/live/broker/probe.ts';
import { accessOf } from '../../../src/live/broker/request.ts';
import { createAuthority } from '../../lab/certificates.ts';
import { serve } from '../../lab/serve.ts';
import { scratchFolder } from '../../scratch.ts';

test("a probe trusts the block's CA alone, and without one, the roots that the provider would", async () => {
  const [authority, cwd] = [createAuthority(), scratchFolder()];
  const server = await serve(() => ({ status: 401, body: {} }), authority.server());
  onTestFinished(() => server.close());
  writeFileSync(join(cwd, 'roots.pem'), authority.cert);
  const outcome = async (env, ca?) =>
    (await probe(accessOf({ host: server.url, ca }, undefined, { env, cwd }), 'token')).outcome;

  expect(await outcome({ SSL_CERT_FILE: 'roots.pem' })).toBe('refused');
  expect(await outcome({})).toBe('unreachable');
  expect(await outcome({ SSL_CERT_FILE: 'roots.pem' }, createAuthority('other').cert)).toBe('unreachable');
});

test('a block whose CA was too long to pass is not probed with any other', () => {
  const request = { env: { KUBE_CLUSTER_CA_CERT_DATA: 'another' }, cwd: '/' };
  expect(accessOf({ host: 'cluster.example.com', caOmitted: true }, undefined, request)).toBeUndefined();
});
