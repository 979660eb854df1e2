import { expect, test } from 'vitest';
import { describeCluster } from '../../../src/clouds/gke/clusters.ts';
import { LOCATION, PROJECT } from '../../lab/google/index.ts';
import { failure, setUp } from './setup.ts';

const PROD = { name: 'prod', host: 'https://192.0.2.1', ca: 'PEM' };

async function setUpClusters() {
  const { google, client, request } = await setUp();
  google.addCluster({ ...PROD, name: 'staging', host: 'https://192.0.2.2' });
  google.addCluster(PROD);
  const env = { GOOGLE_OAUTH_ACCESS_TOKEN: google.serviceAccount('viewer').token(), GOOGLE_PROJECT: PROJECT };
  const find = (cluster, args = {}, more = {}) =>
    client.describe(request(args, { ...env, ...more }, cluster));
  return { google, find };
}

test('finds a cluster by name, ID or endpoint', async () => {
  const { find } = await setUpClusters();
  const expected = { ...PROD, status: 'RUNNING', publicEndpoint: true };
  expect(await find({ name: 'prod', location: LOCATION })).toMatchObject(expected);
  expect(await find({ name: 'prod' })).toMatchObject(expected);
  expect(await find({ host: '192.0.2.1' })).toMatchObject(expected);
  expect(await find({ host: 'https://192.0.2.1:443/' })).toMatchObject(expected);
  const id = `projects/${PROJECT}/locations/${LOCATION}/clusters/prod`;
  expect(await find({ name: id }, { project: 'another' })).toMatchObject(expected);
});

test('says that there is none only when Google does', async () => {
  const { google, find } = await setUpClusters();
  expect(await find({ name: 'gone', location: LOCATION })).toBeUndefined();
  expect(await find({ host: 'https://192.0.2.9' })).toBeUndefined();
  expect(await failure(find({ name: 'gone' }, { project: 'another' }))).toMatch(
    /403.*container.clusterViewer/,
  );
  expect(await failure(find({ name: 'gone' }, {}, { GOOGLE_PROJECT: '' }))).toContain('without its project');
  expect(await failure(find({}))).toContain('without its name or host');
  google.failNext('container', { status: 404, body: 'No such page' });
  expect(await failure(find({ name: 'prod', location: LOCATION }))).toContain('answered 404');
  google.clusters.missingZones = ['us-east1-b'];
  expect(await failure(find({ name: 'gone' }))).toContain('could not list the clusters in us-east1-b');
});

test('tells namesakes apart by host, and never guesses', async () => {
  const { google, find } = await setUpClusters();
  google.addCluster({ ...PROD, host: 'https://192.0.2.3', location: 'us-east1' });
  expect(await find({ name: 'prod', host: '192.0.2.3' })).toMatchObject({ host: 'https://192.0.2.3' });
  expect(await failure(find({ name: 'prod' }))).toContain(`(in ${LOCATION}, us-east1)`);
});

test('honours the custom endpoint and the billing project', async () => {
  const { google, find } = await setUpClusters();
  const args = { container_custom_endpoint: `${google.url}/v1beta1/`, billing_project: 'payer' };
  await find(PROD, args);
  await find(PROD, { ...args, user_project_override: 'true' });
  expect(google.calls.map((call) => [call.url.origin, call.headers['x-goog-user-project']])).toEqual([
    [google.url, undefined],
    [google.url, 'payer'],
  ]);
});

const allowList = { enabled: true, cidrBlocks: [{ cidrBlock: '198.51.100.0/24' }] };
const current = (ipEndpointsConfig) => ({ controlPlaneEndpointsConfig: { ipEndpointsConfig } });
const dns = {
  controlPlaneEndpointsConfig: { dnsEndpointConfig: { endpoint: 'a.gke.goog', allowExternalTraffic: true } },
};

test.each([
  [{ masterAuthorizedNetworksConfig: allowList }, undefined, true, ['198.51.100.0/24']],
  [{ masterAuthorizedNetworksConfig: { enabled: true } }, undefined, true, []],
  [current({ authorizedNetworksConfig: allowList }), undefined, true, ['198.51.100.0/24']],
  [{ privateClusterConfig: { enablePrivateEndpoint: true } }, undefined, false, undefined],
  [current({ enablePublicEndpoint: false }), undefined, false, undefined],
  [
    current({ enablePublicEndpoint: true, privateEndpoint: '10.0.0.2' }),
    'https://10.0.0.2',
    false,
    undefined,
  ],
  [{ ...dns, masterAuthorizedNetworksConfig: allowList }, 'https://a.gke.goog', true, undefined],
])('reads who can reach the endpoint: %j', (fields, host, publicEndpoint, allowedRanges) => {
  const description = describeCluster({ name: 'prod', endpoint: '192.0.2.1', ...fields }, host);
  expect(description.host).toBe(host ?? 'https://192.0.2.1');
  expect([description.publicEndpoint, description.allowedRanges]).toEqual([publicEndpoint, allowedRanges]);
});
