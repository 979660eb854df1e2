import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resolveConnection } from '../../../src/diagnosis/evidence/connection.ts';
import { DIALECTS } from '../../../src/live/providers/dialects.ts';
import { podConnection } from '../../../src/run/helm/cluster/pod.ts';
import { scratchFolder } from '../../scratch.ts';

const HELM_3 = DIALECTS.find(({ dropsStateOnError }) => dropsStateOnError);
const POD = { KUBERNETES_SERVICE_HOST: 'fd00::1', KUBERNETES_SERVICE_PORT: '6443' };

function resolve(values, env = {}, { cluster = {}, user = {}, ...more } = {}) {
  const folder = scratchFolder();
  for (const name of ['dev', 'prod']) {
    const kubeconfig = {
      'current-context': name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server: `https://${name}.example`, ...cluster } }],
      users: [{ name, user: { token: name, ...user } }],
    };
    writeFileSync(join(folder, name), JSON.stringify(kubeconfig));
  }
  return resolveConnection({ values, unknown: [], ...more }, HELM_3, env, folder);
}

test.for([
  [{ config_path: 'dev' }, { KUBE_CONFIG_PATHS: 'prod' }, []],
  [{ config_paths: ['dev'] }, { KUBE_CONFIG_PATHS: 'prod', KUBE_CONFIG_PATH: 'dev' }, []],
  [{ config_paths: ['dev'] }, { KUBE_CONFIG_PATH: 'prod' }, []],
  [{ config_path: 'prod' }, { KUBE_CONFIG_PATH: 'dev' }, []],
  [{ config_path: 'dev', config_paths: ['prod'], config_context: 'prod' }, {}, []],
  [{ config_paths: ['prod'] }, { KUBE_CONFIG_PATH: 'dev' }, ['config_path']],
  [{ config_paths: ['prod', 'dev'] }, { KUBE_CTX: 'dev' }, ['config_context']],
])('helm 3 with %j in %j, and these empty: %j, asks prod', ([values, env, empty]) => {
  expect(resolve(values, env, { empty }).access.host).toBe('https://prod.example');
});

test.for([
  [{ insecure: 'false' }, { insecure: true, serverName: 'name', proxy: 'http://file' }],
  [{ cluster_ca_certificate: 'CA' }, { insecure: false }],
  [{ host: 'https://block.example' }, { serverName: undefined }],
  [{ proxy_url: 'http://block' }, { proxy: 'http://file' }],
])('%j is merged with a kubeconfig as client-go does', ([values, route]) => {
  const cluster = { 'insecure-skip-tls-verify': true, 'tls-server-name': 'name', 'proxy-url': 'http://file' };
  expect(resolve({ config_path: 'dev', ...values }, {}, { cluster }).access.route).toMatchObject(route);
});

test.for([{ user: { 'auth-provider': { name: 'oidc' } } }, { unknown: ['insecure'] }])(
  'with %j the host is known, and gets no credential',
  (more) => {
    const values = { config_path: 'dev', client_certificate: 'cert', client_key: 'key' };
    const { access, token, endpoint } = resolve(values, {}, more);
    expect([access, token, endpoint.route.clientCertificate]).toEqual([undefined, undefined, undefined]);
    expect(endpoint.host).toBe('https://dev.example');
  },
);

test("a provider whose one kubeconfig is missing does not turn to its pod's cluster", () => {
  expect(resolve({ config_path: 'missing' }, POD).isBroken).toBe(true);
  expect(resolve({}, POD).isBroken).toBe(false);
});

test("a pod's cluster is reached with its service account, if it has one", () => {
  const folder = scratchFolder();
  expect(podConnection(POD, folder)).toBeUndefined();
  writeFileSync(join(folder, 'token'), 'secret\n');
  writeFileSync(join(folder, 'ca.crt'), 'CA');
  expect(podConnection({}, folder)).toBeUndefined();
  expect(podConnection(POD, folder)).toMatchObject({
    token: 'secret',
    access: { host: 'https://[fd00::1]:6443', route: { ca: 'CA' } },
  });
});
