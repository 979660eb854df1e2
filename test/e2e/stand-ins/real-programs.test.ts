import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { presignedUrl } from '../../../src/clouds/eks/token.ts';
import { competingLogins } from '../../clouds/eks/setup.ts';
import { startAzure } from '../../lab/azure/index.ts';
import { AKS_AUDIENCE } from '../../lab/azure/tenant.ts';
import { succeed, test } from '../../lab/index.ts';
import { API_VERSION } from './setup.ts';

/** Runs the real program and then its stand-in, and returns what `whoIs` makes of the token that both must print. */
function comparer(project, whoIs) {
  return async (line, variables = {}, apiVersion = API_VERSION) => {
    const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { interactive: false } });
    const env = { ...variables, KUBERNETES_EXEC_INFO: info };
    const read = async (run) => {
      const { kind, apiVersion, status } = JSON.parse((await succeed(run)).stdout);
      return { kind, apiVersion, who: whoIs(status.token) };
    };
    // kubelogin would answer from its cache, whatever the login mode.
    rmSync(join(project.home, '.IdentityService'), { recursive: true, force: true });
    const theirs = await read(project.run(line, { env }));
    expect(await read(project.tfauth(`stand-in ${line}`, { env })), line).toEqual(theirs);
    return theirs.who;
  };
}

test('the stand-ins log in as the AWS CLI and aws-iam-authenticator do', async ({ lab }) => {
  const aws = await lab.aws();
  const project = await lab.project({
    programs: ['awscli', 'tools'],
    env: { ...aws.env, AWS_REGION: aws.region },
  });
  const write = (path, text) => {
    project.write(join(project.home, path), text);
    return join(project.home, path);
  };
  const { keyEnv, webEnv } = competingLogins({ aws, write });
  const cli = comparer(project, (token) =>
    aws.verifyToken(token, 'prod').identity.arn.replace(/(role\/web)\/.*/, '$1'),
  );
  const role = '--role arn:aws:iam::111122223333:role/inner';
  const v1 = 'client.authentication.k8s.io/v1';
  expect(await cli(`aws --output json eks get-token ${role} --cluster-name prod`, keyEnv, v1)).toContain(
    'inner/EKSGetTokenAuth',
  );
  expect(
    await cli('aws eks get-token --cluster-id prod --profile named', { ...keyEnv, ...webEnv }),
  ).toContain('user/named');
  const providerOnly = {
    AWS_ACCESS_KEY: keyEnv.AWS_ACCESS_KEY_ID,
    AWS_SECRET_KEY: keyEnv.AWS_SECRET_ACCESS_KEY,
  };
  await cli('aws eks get-token --cluster-name prod', {
    ...providerOnly,
    AWS_PROFILE: 'named',
    AWS_DEFAULT_PROFILE: 'default',
  });

  // This release takes no STS endpoint, so it can only sign, and it knows only the oldest API.
  const authenticator = comparer(
    project,
    (token) => presignedUrl(token).searchParams.get('X-Amz-Credential').split('/')[0],
  );
  const alpha = 'client.authentication.k8s.io/v1alpha1';
  const line = 'aws-iam-authenticator -i prod token';
  expect(await authenticator(line, { ...keyEnv, AWS_PROFILE: 'named' }, alpha)).toBe(
    keyEnv.AWS_ACCESS_KEY_ID,
  );
  expect(await authenticator(line, providerOnly, alpha)).toBe(keyEnv.AWS_ACCESS_KEY_ID);
  expect(await authenticator(line, { AWS_PROFILE: 'named' }, alpha)).not.toBe(keyEnv.AWS_ACCESS_KEY_ID);
});

test('the stand-in logs in as kubelogin does', async ({ lab }) => {
  const azure = await startAzure();
  lab.defer(azure.close);
  const tenant = `${azure.url}/${azure.tenantId}`;
  const discovery = {
    issuer: `${tenant}/v2.0`,
    token_endpoint: `${tenant}/oauth2/v2.0/token`,
    authorization_endpoint: `${tenant}/oauth2/v2.0/authorize`,
  };
  azure.faults.push(({ url }) =>
    url.pathname.endsWith('/openid-configuration') ? { body: discovery } : undefined,
  );
  const [flag, variable, provider] = [1, 2, 3].map(() => azure.addApplication());
  const files = { assertion: azure.assertion(variable, 3_600_000) };
  const project = await lab.project({ files, programs: ['kubelogin'], env: azure.login.secret(provider) });
  const compare = comparer(project, (token) => {
    const { clientId, method } = azure.issued.findLast((each) => each.token === token);
    return [clientId, method];
  });
  const line = `kubelogin get-token --server-id=${AKS_AUDIENCE} -t ${azure.tenantId} --authority-host ${azure.url}/ --disable-instance-discovery -l spn --client-id ${flag.clientId} --client-secret ${flag.secret}`;
  const variables = {
    AZURE_CLIENT_ID: variable.clientId,
    AAD_SERVICE_PRINCIPAL_CLIENT_ID: flag.clientId,
    AAD_SERVICE_PRINCIPAL_CLIENT_SECRET: variable.secret,
  };
  const workload = {
    ...variables,
    AAD_LOGIN_METHOD: 'workloadidentity',
    AZURE_FEDERATED_TOKEN_FILE: 'assertion',
  };

  expect(await compare(line)).toEqual([flag.clientId, 'secret']);
  expect(await compare(line, variables)).toEqual([variable.clientId, 'secret']);
  expect(await compare(`${line} --disable-environment-override`, workload)).toEqual([
    flag.clientId,
    'secret',
  ]);
  expect(await compare(`${line} --use-azurerm-env-vars`, variables)).toEqual([provider.clientId, 'secret']);
  expect(await compare(line, workload)).toEqual([variable.clientId, 'assertion']);
  const connection = `--azure-pipelines-service-connection-id ${flag.serviceConnectionId}`;
  expect(await compare(`${line} -l azurepipelines ${connection}`, azure.login.devOps(flag))).toEqual([
    flag.clientId,
    'assertion',
  ]);
});
