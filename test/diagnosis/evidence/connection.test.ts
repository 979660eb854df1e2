import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resolveConnection } from '../../../src/diagnosis/evidence/connection.ts';
import { DIALECTS } from '../../../src/live/providers/dialects.ts';
import { createAuthority } from '../../lab/certificates.ts';
import { scratchFolder } from '../../scratch.ts';

const KUBECONFIG = `
current-context: a
contexts:
  - { name: a, context: { cluster: a, user: a } }
  - { name: b, context: { cluster: a, user: b } }
  - { name: c, context: { cluster: a, user: c } }
clusters:
  - { name: a, cluster: { server: "https://file.example", certificate-authority: ca.pem } }
users:
  - { name: a, user: { token: from-file } }
  - { name: b, user: { exec: { command: ./login, env: [{ name: A, value: b }] } } }
  - { name: c, user: { auth-provider: { name: oidc } } }
  - { name: d, user: { token: t, as: zoë, as-groups: [a, b], as-user-extra: { x.example/team: [web] } } }
`;

function reach(values, { unknown = [], env = {}, type = 'kubernetes' } = {}) {
  const home = scratchFolder();
  mkdirSync(join(home, '.kube'));
  writeFileSync(join(home, '.kube/config'), KUBECONFIG);
  writeFileSync(join(home, '.kube/ca.pem'), 'the CA');
  const dialect = DIALECTS.find((each) => each.type === type);
  return resolveConnection({ values, unknown }, dialect, { HOME: home, ...env }, home);
}
const config_path = '~/.kube/config';

test('the block beats the environment, which beats the kubeconfig', () => {
  expect(reach({ config_path })).toMatchObject({
    token: 'from-file',
    access: { host: 'https://file.example', route: { ca: 'the CA', insecure: false } },
  });
  const env = { KUBE_TOKEN: 'from-env', KUBE_HOST: 'https://env.example' };
  expect(reach({ config_path, host: 'block.example' }, { env })).toMatchObject({
    token: 'from-env',
    access: { host: 'block.example' },
  });
});

test('only some providers load the home kubeconfig unasked', () => {
  expect(reach({})).toEqual({ gap: 'it has no host', isBroken: true, kubeconfigs: [] });
  expect(reach({}, { type: 'kubectl' }).token).toBe('from-file');
  expect(reach({ load_config_file: 'false' }, { type: 'kubectl' }).access).toBeUndefined();
});

test('a plugin counts only when no other credential switches it off', () => {
  const chosen = { config_path, config_context: 'b' };
  expect(reach(chosen).exec).toMatchObject({
    command: expect.stringMatching(/\.kube.login$/),
    env: { A: 'b' },
  });
  expect(reach({ ...chosen, token: 't' }).exec).toBeUndefined();
});

test("a kubeconfig's user that acts as another is asked as that other", () => {
  expect(reach({ config_path }).access.impersonation).toBeUndefined();
  expect(reach({ config_path, config_context_auth_info: 'd' }).access.impersonation).toEqual({
    'impersonate-user': ['zo\xc3\xab'],
    'impersonate-group': ['a', 'b'],
    'impersonate-extra-x.example%2Fteam': ['web'],
  });
});

test('nothing is sent where the trust or the identity would be a guess', () => {
  expect(
    reach({ host: 'a.example', token: 't' }, { unknown: ['cluster_ca_certificate'] }).access,
  ).toBeUndefined();
  expect(
    reach({ host: 'a.example' }, { unknown: ['token'], env: { KUBE_TOKEN: 'other' } }).token,
  ).toBeUndefined();
  for (const config_context of ['c', 'absent'])
    expect(reach({ config_path, config_context }).access).toBeUndefined();
});

test("with no CA, the roots are those of the provider's environment", async () => {
  const [SSL_CERT_FILE, { cert }] = [join(scratchFolder(), 'roots.pem'), createAuthority()];
  writeFileSync(SSL_CERT_FILE, cert);
  const { access } = reach({ host: 'a.example' }, { env: { SSL_CERT_FILE } });
  expect(await access.roots()).toContain(cert.trim());
});
