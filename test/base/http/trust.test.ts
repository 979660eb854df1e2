import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { trustedRoots } from '../../../src/base/http/trust.ts';

test.for([
  [{}, ['bundled', 'copied']],
  [{ SSL_CERT_FILE: 'named' }, ['bundled', 'copied', 'named']],
  [{ SSL_CERT_DIR: 'own' }, ['bundled', 'linked']],
  [{ SSL_CERT_FILE: 'named', SSL_CERT_DIR: 'own' }, ['linked', 'named']],
])('with %o the roots are %o', async ([env, expected]) => {
  const folder = mkdtempSync(join(tmpdir(), 'tfauth-trust-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ['certs', 'own']) mkdirSync(join(folder, name));
  for (const file of ['bundled', 'certs/copied', 'named', 'linked']) {
    const text = `-----BEGIN CERTIFICATE-----\n${file.replace('certs/', '')}\n-----END CERTIFICATE-----\n`;
    writeFileSync(join(folder, file), text);
  }
  symlinkSync(join(folder, 'linked'), join(folder, 'own', 'link'));
  const store = {
    bundles: [join(folder, 'absent'), join(folder, 'bundled')],
    folders: [join(folder, 'certs')],
  };

  expect((await trustedRoots(env, folder, store)).match(/^[a-z]+$/gm).sort()).toEqual(expected);
});
