import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { expect } from 'vitest';
import { startAks } from '../lab/azure/aks.ts';
import { AKS_AUDIENCE } from '../lab/azure/tenant.ts';
import { SHORT_LIFETIME, succeed, test } from '../lab/index.ts';

const APPLY = 'apply -auto-approve';
const forAks = (entries) => entries.filter(({ audience }) => audience === AKS_AUDIENCE);

async function setUp(lab, fixture, options = {}) {
  const aks = await startAks(lab, options);
  const env = { ...aks.env, ...aks.azure.login.github(aks.application) };
  return { aks, azure: aks.azure, project: await lab.project({ fixture, env, programs: ['azurerm'] }) };
}

test('a certificate-style kubectl block works on a cluster that uses Entra ID', async ({ lab }) => {
  const { aks, project } = await setUp(lab, 'aks');

  const control = await project.terraform(APPLY);
  expect(control.exitCode).toBe(1);
  expect(control.output).toContain('kubectl_manifest.settings');
  expect(aks.identities()).toEqual(['system:anonymous']);

  aks.forgetRequests();
  const { output } = await succeed(project.tfauth(APPLY));
  expect(aks.identities()).toEqual([aks.application.objectId]);
  expect(aks.refusals()).toEqual([]);
  expect(await aks.admin.get('/api/v1/namespaces/default/configmaps/settings')).toMatchObject({
    kind: 'ConfigMap',
  });
  expect(output).not.toMatch(/eyJ[\w-]+\./);
});

test('a cluster with working client certificates is left alone', async ({ lab }) => {
  const { aks, azure, project } = await setUp(lab, 'aks', { localAccounts: true });

  const { stderr } = await succeed(project.tfauth(`--strict ${APPLY}`));

  expect(aks.identities()).toEqual(['masterclient']);
  expect(forAks(azure.issued)).toEqual([]);
  expect(stderr).toBe('');
});

/** Applies with a token from the pipeline, and holds the run until that token and every assertion are dead. */
async function longApply(lab, start) {
  const { aks, azure, project } = await setUp(lab, 'aks-token');
  project.env.TF_VAR_aks_token = azure.token(aks.application).token;
  const run = start(project);
  await run.until(project.gate().isReached);
  azure.expireAssertions();
  return { aks, azure, project, ...(await project.outlast(run, aks)) };
}

test('plain Terraform fails when an apply outlasts its Entra token', async ({ lab }) => {
  const { aks, exitCode, output } = await longApply(lab, (project) => project.terraform(APPLY));

  expect(exitCode).toBe(1);
  expect(output).toMatch(/Unauthorized[\s\S]*kubernetes_config_map_v1\.after/);
  expect(aks.identities()).toEqual([aks.application.objectId]);
});

test('an apply outlasts both its Entra token and its OIDC assertion', async ({ lab }) => {
  const { aks, azure, project, exitCode } = await longApply(lab, ({ tfauth }) =>
    tfauth(`--token-lifetime ${SHORT_LIFETIME} --retries 0 ${APPLY}`),
  );

  expect(exitCode).toBe(0);
  expect(aks.identities()).toEqual([aks.application.objectId]);
  expect(aks.refusals()).toEqual([]);
  expect(await project.state()).toContain('kubernetes_config_map_v1.after');

  // The control for the assertion: the first one could not have renewed the token.
  const [first] = forAks(azure.exchanged);
  const env = { ARM_OIDC_TOKEN: first.assertion, ACTIONS_ID_TOKEN_REQUEST_URL: undefined };
  const replay = await project.tfauth('token aks', { env });
  expect(replay.exitCode).toBe(1);
  expect(replay.stderr).toContain('AADSTS700024');
});

test('each block logs in as the identity that its real azurerm provider chose', async ({ lab }) => {
  const aks = await startAks(lab);
  const { azure } = aks;
  const names = ['certificate', 'secret', 'workload', 'devops', 'machine', 'cli'];
  const as = Object.fromEntries(names.map((name) => [name, azure.addApplication()]));
  const sample = (name) => readFileSync(new URL(`../clouds/aks/certificates/${name}`, import.meta.url));
  as.certificate.certificate = sample('client.pem').toString();
  await Promise.all(names.map((name) => aks.grant(as[name].objectId, 'read')));

  const { PATH: az, ...profile } = azure.login.cli(as.cli);
  const project = await lab.project({
    fixture: 'aks-logins',
    programs: ['azurerm'],
    files: { 'client.pfx': sample('aes-with-chain.pfx'), assertion: azure.assertion(as.workload, 3_600_000) },
    env: {
      ...aks.env,
      ...profile,
      ...azure.login.managedIdentity(as.machine),
      ...azure.login.devOps(as.devops),
      ...azure.login.secret(as.secret),
      AZURE_CLIENT_ID: as.workload.clientId,
      AZURE_FEDERATED_TOKEN_FILE: 'assertion',
      TF_VAR_client_ids: JSON.stringify(Object.fromEntries(names.map((name) => [name, as[name].clientId]))),
    },
  });
  project.env.PATH += `${delimiter}${az}`;

  const { stdout } = await succeed(project.tfauth('plan -no-color'));

  for (const name of names) {
    const reads = aks.requests().filter((request) => request.name === name);
    expect(stdout).toMatch(new RegExp(`${name} += "${as[name].objectId}"`));
    expect(reads).toMatchObject([{ user: as[name].objectId }]);
  }
});
