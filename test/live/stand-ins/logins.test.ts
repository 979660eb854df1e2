import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MINUTE } from '../../../src/base/duration.ts';
import { createReporter } from '../../../src/base/reporter.ts';
import { Minter } from '../../../src/live/broker/minter.ts';
import { answerStandIn } from '../../../src/live/broker/stand-in.ts';
import { kubeloginLogin } from '../../../src/live/stand-ins/kubelogin.ts';
import { world } from '../../clouds/eks/setup.ts';
import { startAzure } from '../../lab/azure/index.ts';
import { AKS_AUDIENCE } from '../../lab/azure/tenant.ts';

/** A broker's part in answering, and the lines that it prints. */
function standIns() {
  const lines = [];
  const reporter = createReporter('normal', { write: (line) => lines.push(line.trim()) }, {});
  const minter = new Minter(undefined, reporter);
  const ask = (line, env = {}) =>
    answerStandIn({ standIn: line.split(' '), env, cwd: '/', dropsStateOnError: false }, minter, reporter);
  return { ask, lines };
}

const KUBELOGIN = `kubelogin get-token --server-id ${AKS_AUDIENCE}`;

test.each([
  ['aws eks get-token --cluster-name a --no-sign-request', 'does not understand the flag --no-sign-request'],
  ['aws eks get-token --cluster-name a --query=hunter2', 'does not understand the flag --query.'],
  ['aws eks get-token --cluster-name a --output text', 'needs --output json'],
  ['aws eks get-token --cluster-name a --role-arn=', '--role-arn is empty'],
  ['aws eks get-token --cluster-name a --cluster-id b', 'either --cluster-name or --cluster-id'],
  ['aws eks get-token --cluster a', 'does not understand the flag --cluster.'],
  ['aws eks get-token --cluster-name a', 'AWS_PROFILE or AWS_DEFAULT_PROFILE is set but empty'],
  ['aws eks get-token --cluster-name', '--cluster-name has no value'],
  ['aws eks get-token --cluster-name a hunter2', 'neither a flag nor the value of one'],
  ['aws-iam-authenticator token -i a -c hunter2.yaml', 'does not understand the flag -c'],
  ['aws-iam-authenticator token -i a --cache=maybe', '--cache must be true or false'],
  ['aws-iam-authenticator token', 'needs --cluster-id'],
  ['gke-gcloud-auth-plugin --use_edge_cloud', 'does not understand the flag --use_edge_cloud'],
  ['kubelogin get-token --oidc-issuer-url=https://hunter2', 'does not understand the flag --oidc-issuer-url'],
  ['kubelogin get-token --server-id other -l msi', `only for --server-id ${AKS_AUDIENCE}`],
  [KUBELOGIN, 'the login mode devicecode is interactive'],
  [`${KUBELOGIN} --login interactive`, 'the login mode interactive is interactive'],
  [`${KUBELOGIN} --login constructor`, 'the login mode constructor is not one that it knows'],
  [`${KUBELOGIN} -l spn --pop-enabled`, 'does not understand the flag --pop-enabled'],
  [`${KUBELOGIN} -l spn --legacy`, 'does not understand the flag --legacy'],
  [`${KUBELOGIN} -l spn -t a --client-id b`, 'needs --client-secret or AZURE_CLIENT_SECRET'],
  [`${KUBELOGIN} -l spn --client-secret hunter2 --authority-host http://a/`, 'must be an https URL'],
  [`${KUBELOGIN} -l azurecli`, 'needs az, which is not installed either'],
])('%s is refused, once, with no value shown', async (line, why) => {
  const { ask, lines } = standIns();
  const env = { ARM_CLIENT_SECRET: 'hunter2', AWS_PROFILE: '', AWS_EC2_METADATA_DISABLED: 'true' };
  for (const _ of [1, 2])
    expect(await ask(line, env)).toEqual({ error: expect.stringContaining(why), killProvider: false });
  expect(lines).toEqual([
    expect.stringContaining(`${line.split(' ')[0]} is not installed, and tfauth cannot`),
  ]);
  expect(lines[0]).not.toContain('hunter2');
});

test("the authenticator's role, session and external ID are used, and it is announced once", async () => {
  const { aws, env: home } = await world();
  const user = aws.addUser('ci');
  const role = aws.addRole('deploy', { trusts: [user], externalId: 'x' });
  const { ask, lines } = standIns();
  const env = { ...home, ...user.env, DEFAULT_ROLE: role.arn, TF_AWS_STS_ENDPOINT: 'https://unused.test' };
  const signer = async (line) => aws.verifyToken((await ask(line, env)).token, 'prod').identity.arn;
  expect(await signer('aws-iam-authenticator -i=prod token -e x -salice --cache')).toMatch(/deploy\/alice$/);
  expect(await signer('aws-iam-authenticator token --cluster-id prod --role=')).toBe(user.arn);
  expect(lines).toEqual([
    'tfauth: aws-iam-authenticator is not installed, so tfauth answers for `aws-iam-authenticator token`',
  ]);
});

describe('kubelogin', () => {
  async function setUp() {
    const azure = await startAzure();
    onTestFinished(azure.close);
    const [application, provider] = [azure.addApplication(), azure.addApplication()];
    const { ask } = standIns();
    const line = `${KUBELOGIN} --authority-host ${azure.url}/ -t ${azure.tenantId}`;
    const askWith = (flags, env = {}) => ask(`${line} ${flags}`, { ...azure.login.secret(provider), ...env });
    async function loginOf(flags, env = {}) {
      const reply = await askWith(flags, env);
      const { clientId, method } = azure.issued.find(({ token }) => token === reply.token) ?? {};
      return clientId === application.clientId ? method : reply;
    }
    return { azure, application, askWith, loginOf, id: `--client-id ${application.clientId}` };
  }

  test.each(['PKCS#12', 'PEM'])('logs in with a certificate in %s, which beats a secret', async (name) => {
    const { application, loginOf, id } = await setUp();
    const file = (each) => join(import.meta.dirname, '../../clouds/aks/certificates', each);
    application.certificate = readFileSync(file('client.pem'), 'utf8');
    const { pemOf } = await import('../../../src/clouds/aks/pkcs12.ts');
    const { write } = await world();
    const archive = file('aes-no-password.pfx');
    const path = name === 'PKCS#12' ? archive : write('both.pem', pemOf(readFileSync(archive), ''));
    expect(await loginOf(`-l spn ${id} --client-secret a --client-certificate ${path}`)).toBe('certificate');
  });

  test('logs in through GitHub, Azure DevOps and az', async () => {
    const { azure, application, loginOf, id } = await setUp();
    const { github, devOps, cli } = azure.login;
    expect(await loginOf(`-l workloadidentity ${id} --federated-token-file none`, github(application))).toBe(
      'assertion',
    );
    const connection = {
      AZURESUBSCRIPTION_CLIENT_ID: application.clientId,
      AZURESUBSCRIPTION_SERVICE_CONNECTION_ID: application.serviceConnectionId,
    };
    expect(await loginOf('-l azurepipelines', { ...devOps(application), ...connection })).toBe('assertion');
    expect(await loginOf('-l azurecli', cli(application))).toBe('cli');
  });

  test('serves its last token while Entra gives no new one, and then says why', async () => {
    const { azure, application, askWith, id } = await setUp();
    const ask = () => askWith(`-l spn ${id} --client-secret ${application.secret}`);
    const { token } = await ask();
    azure.endSession(application);
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 50 * MINUTE });
    onTestFinished(vi.useRealTimers);
    expect(await ask()).toMatchObject({ token });
    vi.setSystemTime(Date.now() + 10 * MINUTE);
    expect((await ask()).error).toContain('AADSTS7000222');
  });

  test('names a managed identity by its client, or else by its resource', () => {
    const login = (flags, env = {}) =>
      kubeloginLogin(`${KUBELOGIN} -l msi ${flags}`.split(' ').slice(1), env).arguments;
    const endpoint = 'http://169.254.169.254/metadata/identity/oauth2/token';
    expect(login('--identity-resource-id /a/b')).toMatchObject({
      use_msi: true,
      msi_endpoint: `${endpoint}?msi_res_id=%2Fa%2Fb`,
    });
    expect(login('--identity-resource-id /a/b', { AZURE_CLIENT_ID: 'c' })).toMatchObject({
      client_id: 'c',
      msi_endpoint: endpoint,
    });
    expect(() => login('-v 1', { IDENTITY_ENDPOINT: 'http://127.0.0.1:1' })).toThrow('IDENTITY_ENDPOINT');
    expect(login('-e AzureChinaCloud')).toMatchObject({ environment: 'china' });
  });
});
