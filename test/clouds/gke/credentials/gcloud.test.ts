import { chmodSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { gkePluginLogin } from '../../../../src/live/stand-ins/gke.ts';
import { failure, setUp } from '../setup.ts';

/** Every login at once, each as an account of its own. The plugin is called with `flags`. */
async function competing() {
  const { google, write, mintedAs, mint, folder } = await setUp();
  const pat = google.user('pat@example.com');
  const [provider, defaults, other, override, fixed] = [
    'provider',
    'defaults',
    'other',
    'override',
    'fixed',
  ].map((name) => google.serviceAccount(name));
  const delegate = google.serviceAccount('delegate', [pat.email]);
  google.serviceAccount('target', [delegate.email]);
  write(`.config/gcloud/legacy_credentials/${pat.email}/adc.json`, pat.file);
  write(`.config/gcloud/legacy_credentials/${other.email}/adc.json`, other.key);
  write('.config/gcloud/active_config', 'work');
  write(
    '.config/gcloud/configurations/config_work',
    `\ufeff[core]\r\n# account = no\r\naccount = ${pat.email}\r\n`,
  );
  write(
    '.config/gcloud/configurations/config_ci',
    `[auth]\ncredential_file_override = ${write('key', override.key)}\n`,
  );
  const base = {
    PATH: folder,
    GOOGLE_CREDENTIALS: provider.json,
    GOOGLE_IMPERSONATE_SERVICE_ACCOUNT: provider.email,
    GOOGLE_APPLICATION_CREDENTIALS: write('defaults', defaults.key),
  };
  const call = (use) => (flags, env) => {
    const login = gkePluginLogin(flags.split(' ').filter(Boolean), { ...base, ...env });
    return use(login.arguments, login.env);
  };
  const nameOf = async (flags = '', env = {}) => (await call(mintedAs)(flags, env)).replace(/@.*/, '');
  return { google, write, nameOf, mint: call(mint), other, fixed, delegate };
}

test("the plugin logs in by gcloud's order, and never by the provider's", async () => {
  const { write, nameOf, other, fixed, delegate } = await competing();
  const ci = { CLOUDSDK_ACTIVE_CONFIG_NAME: 'ci' };
  const chain = `${delegate.email},${delegate.email.replace('delegate', 'target')}`;
  expect(await nameOf()).toBe('pat');
  expect(await nameOf('', { CLOUDSDK_CORE_ACCOUNT: other.email })).toBe('other');
  expect(await nameOf(`--account ${other.email}`)).toBe('other');
  expect(await nameOf(`--account ${other.email}`, ci)).toBe('override');
  expect(
    await nameOf('', { ...ci, CLOUDSDK_AUTH_ACCESS_TOKEN_FILE: write('token', `${fixed.token()}\n`) }),
  ).toBe('fixed');
  expect(await nameOf('', { CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT: chain })).toBe('target');
  const impersonate = `--impersonate_service_account=${delegate.email}`;
  expect(await nameOf(impersonate)).toBe('delegate');
  expect(await nameOf(impersonate, { CLOUDSDK_AUTH_ACCESS_TOKEN: fixed.token() })).toBe('fixed');
  expect(await nameOf(`${impersonate} --use_application_default_credentials`)).toBe('defaults');
});

test("the machine's account serves only if no other is named", async () => {
  const { google, nameOf, mint, fixed } = await competing();
  const empty = { CLOUDSDK_CONFIG: '/nowhere' };
  expect(await failure(mint('', empty))).toContain('gcloud has no login here');
  google.machine.account = fixed.email;
  expect(await nameOf('', empty)).toBe('fixed');
  expect(await nameOf(`--account ${fixed.email}`)).toBe('fixed');
  expect(await failure(mint('--account sam@example.com', {}))).toContain('no login for sam@example.com');
});

test('an installed gcloud is asked, with the flags of the plugin', async () => {
  const { write, nameOf, mint, fixed } = await competing();
  const reply = JSON.stringify({
    credential: { access_token: fixed.token(), token_expiry: '2099-01-01T00:00:00Z' },
  });
  const script = write(
    'bin/gcloud',
    `#!/bin/sh
[ "$*" = "config config-helper --format=json --account=a --impersonate-service-account=b" ] && echo '${reply}' && exit
printf 'WARNING: old\\nERROR: (gcloud.config.config-helper) No active account\\n' >&2; exit 1`,
  );
  chmodSync(script, 0o700);
  const env = { PATH: dirname(script) };
  expect(await nameOf('--impersonate_service_account b --account a', env)).toBe('fixed');
  expect(await failure(mint('', env))).toContain('No active account); run "gcloud auth login"');
});
