import { expect, onTestFinished, test } from 'vitest';
import { CLOUDS, clientOf } from '../../src/clouds/registry.ts';
import { world } from '../clouds/eks/setup.ts';
import { startAzure } from './azure/index.ts';
import { createAuthority } from './certificates.ts';
import { LOCATION, PROJECT, startGoogle } from './google/index.ts';

const cluster = { name: 'prod', host: 'https://127.0.0.1:1', ca: createAuthority().cert };

/** Each gives a login that can read the cluster, and the ways to spoil it. */
const STAND_INS = {
  async eks() {
    const { aws, env } = await world();
    const session = aws.startSession(aws.addRole('ci'));
    aws.addCluster('prod');
    return {
      env: { ...env, ...session.env },
      deny: () => aws.deny(session, 'eks:DescribeCluster'),
      end: () => aws.endSession(session),
    };
  },
  async gke() {
    const google = await startGoogle();
    onTestFinished(google.close);
    const { email, json } = google.serviceAccount('ci');
    google.addCluster(cluster);
    return {
      env: { ...google.env, GOOGLE_CREDENTIALS: json, GOOGLE_PROJECT: PROJECT },
      location: LOCATION,
      deny: () => google.deny(email, 'container.clusters.get'),
      end: () => google.endSession(email),
    };
  },
  async aks() {
    const azure = await startAzure();
    onTestFinished(azure.close);
    const application = azure.addApplication();
    azure.clusters.push({ ...cluster, resourceGroup: 'platform' });
    return {
      env: azure.login.secret(application),
      location: 'platform',
      deny: () => azure.deny(application, 'Microsoft.ContainerService/managedClusters/read'),
      end: () => azure.endSession(application),
    };
  },
};

test.for([
  ['eks', /AccessDenied.*eks:DescribeCluster/, /ExpiredToken/],
  ['gke', /PERMISSION_DENIED.*container\.clusters\.get/, /invalid_grant/],
  ['aks', /AuthorizationFailed/, /AADSTS7000222/],
])('a login to the %s mock can lack a permission, and can end', async ([name, denied, ended]) => {
  const { env, location, deny, end } = await STAND_INS[name]();
  const describe = async () =>
    (await clientOf(CLOUDS[name])).describe({
      identity: { arguments: {}, env, cwd: '.' },
      cluster: { name: 'prod', location },
      signal: new AbortController().signal,
    });

  const restore = deny();
  await expect(describe()).rejects.toThrow(denied);
  restore();
  expect(await describe()).toMatchObject({ name: 'prod' });
  end();
  await expect(describe()).rejects.toThrow(ended);
});
