import { mkdtempSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach } from 'vitest';
import { aks } from '../../../src/clouds/aks/index.ts';
import { startAzure } from '../../lab/azure/index.ts';

/** A mock Azure, a working folder and the client, for one test file. */
export async function setUp() {
  const azure = await startAzure();
  const cwd = mkdtempSync(join(tmpdir(), 'tfauth-aks-'));
  const client = await aks.load();
  const lifetimes = { ...azure.lifetimes };
  beforeEach(() => {
    for (const list of [azure.requests, azure.faults, azure.issued, azure.exchanged]) list.length = 0;
    Object.assign(azure.lifetimes, lifetimes);
  });
  afterAll(async () => {
    await azure.close();
    // On Windows, an az that was given up on holds its working folder until it sees the server close.
    await rm(cwd, { recursive: true, maxRetries: 10 });
  });

  // With this PATH and azure.env beneath every case, none can reach a real az or a real service.
  const request = (env, args = {}, more = {}) => ({
    identity: { arguments: args, env: { PATH: cwd, ...azure.env, ...env }, cwd },
    cluster: {},
    signal: new AbortController().signal,
    ...more,
  });
  const mint = (env, args = {}, more = {}) => client.mint(request(env, args, more));
  return {
    azure,
    cwd,
    client,
    request,
    mint,
    /** Mints, checks that a cluster would accept the token, and says how Azure saw the login. */
    async loginOf(env, args = {}) {
      const { token } = await mint(env, args);
      const verdict = await azure.authenticator(token);
      if (!verdict || 'refused' in verdict) throw new Error('the cluster would refuse this token');
      const issued = azure.issued.find((entry) => entry.token === token);
      return [issued?.method, issued?.clientId];
    },
    file(name, content) {
      writeFileSync(join(cwd, name), content);
      return join(cwd, name);
    },
  };
}
