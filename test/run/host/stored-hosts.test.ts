import { existsSync, readFileSync, statSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { StoredHosts } from '../../../src/run/host/stored-hosts.ts';
import { protect } from '../../live/protection/setup.ts';
import { sourcesOf } from '../support.ts';

const HELM_2 = `provider "helm" {
  kubernetes {
    host       = local.host
    client_key = local.key
    insecure   = false
    exec {
      command = "login"
      args    = [local.id]
    }
  }
}\n`;

async function storedFor(text) {
  const scratch = new TempFolder();
  onTestFinished(scratch.remove);
  const [{ block }] = (await protect(text)).protections;
  const values = { '': { host: 'https://stored', client_key: 'the key', 'exec.args': ['id'] } };
  const host = { block, names: Object.keys(values['']), values, fallsBack: true };
  return new StoredHosts([host], sourcesOf({ '': text }), { scratch });
}

test("the override keeps the block's other arguments, and only a private file has the values", async () => {
  const hosts = await storedFor(HELM_2);
  const { configuration } = await hosts.amend({ sources: sourcesOf({ '': HELM_2 }) });
  const { text } = configuration.root.files.at(-1);
  const [, path] = /file\("(.*?)"\)/.exec(text);

  for (const kept of [/insecure += false/, /command = "login"/, /args += try\(.*\[local\.id\]\)/])
    expect(text).toMatch(kept);
  expect(text).not.toMatch(/the key|https:\/\/stored/);
  expect([readFileSync(path, 'utf8').includes('the key'), statSync(path).mode & 0o077]).toEqual([true, 0]);
  hosts.withdraw();
  expect(existsSync(path)).toBe(false);
});

test('a configuration that was edited meanwhile gets no stored host', async () => {
  const edited = sourcesOf({ '': HELM_2.replace('local.host', 'local.other') });
  await expect((await storedFor(HELM_2)).amend({ sources: edited })).rejects.toThrow('changed while');
});
