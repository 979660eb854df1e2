import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { TfauthError } from '../../../src/base/errors.ts';
import { createGkeClient } from '../../../src/clouds/gke/client.ts';
import { startGoogle } from '../../lab/google/index.ts';

/** A Google of the test's own, and a scratch folder that is both the home and the working folder. */
export async function setUp() {
  const google = await startGoogle();
  const folder = mkdtempSync(path.join(tmpdir(), 'tfauth gke-'));
  onTestFinished(async () => {
    await google.close();
    rmSync(folder, { recursive: true, force: true });
  });
  const client = createGkeClient();
  const home = { HOME: folder, APPDATA: path.join(folder, '.config') };
  const request = (args = {}, env = {}, cluster = {}) => ({
    identity: { arguments: args, env: { ...google.env, ...home, ...env }, cwd: folder },
    cluster,
    signal: new AbortController().signal,
  });
  const mint = (args = {}, env = {}) => client.mint(request(args, env));
  return {
    google,
    folder,
    client,
    request,
    mint,
    /** The user that a cluster would see. */
    async mintedAs(args = {}, env = {}) {
      const verdict = await google.authenticator((await mint(args, env)).token);
      expect(verdict).not.toHaveProperty('refused');
      return verdict?.user;
    },
    write(name: string, contents: string | object) {
      const file = path.join(folder, name);
      mkdirSync(path.dirname(file), { recursive: true });
      writeFileSync(
        file,
        typeof contents === 'string' || Buffer.isBuffer(contents) ? contents : JSON.stringify(contents),
      );
      return file;
    },
  };
}

/** The message of the TfauthError that a call must reject with. */
export async function failure(call: Promise<unknown>): Promise<string> {
  const error = await call.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(TfauthError);
  return error.message;
}
