import { expect, test } from 'vitest';
import { deferralOf } from '../../../src/run/host/deferral.ts';
import { changedPart } from '../../../src/run/host/same-cluster.ts';
import { protect } from '../../live/protection/setup.ts';
import { change, MANAGED, main, PROD, READ, stored } from './support.ts';

const deferred = (after = { name: 'prod' }, unknown = {}) =>
  change(READ, 'read', after, { endpoint: true, id: true, ...unknown });
const UPGRADE = [change(MANAGED, 'update', PROD), deferred()];

async function deferralIn(text, changes, state = [stored(MANAGED), stored(READ)], isDestroy = false) {
  const { configuration, protections } = await protect(text);
  return deferralOf(protections[0], { configuration, changes }, state, isDestroy);
}

test('only the arguments that the plan does not know are replaced', async () => {
  const inBlock = `tls_server_name = ${READ}.name\nexec {\n command = "aws"\n args = [${READ}.id]\n}`;
  const deferral = await deferralIn(main({ inBlock }), UPGRADE);
  expect(deferral.unknown.map(({ name }) => name)).toEqual(['host', 'exec.args']);
  expect([deferral.doubt, deferral.managers]).toEqual([undefined, [MANAGED]]);
});

test('a host that an update of the cluster itself leaves unknown is deferred too', async () => {
  const deferral = await deferralIn(main({ source: MANAGED }), [
    change(MANAGED, 'update', PROD, { endpoint: true }),
  ]);
  expect([deferral.doubt, deferral.clusters.length]).toEqual([undefined, 1]);
});

test.for([
  ['the host is known', main({ source: MANAGED }), UPGRADE],
  ['the cluster is replaced', main(), [change(MANAGED, 'delete create', PROD), deferred()]],
  [
    'the cluster is replaced under a new name',
    main(),
    [change(MANAGED, 'create delete', { name: 'b' }), deferred({ name: 'b' })],
  ],
  ['the refresh has lost the cluster', main(), [change(MANAGED, 'create', PROD), deferred()]],
  ['the cluster is new', main(), [change(MANAGED, 'create', PROD), deferred()], []],
  [
    'a moved cluster is replaced',
    main(),
    [{ ...change('aws_eks_cluster.b', 'delete create', PROD), previous_address: MANAGED }, deferred()],
  ],
])('nothing is merely deferred when %s', async ([, ...given]) => {
  expect(await deferralIn(...given)).toBeUndefined();
});

test('a destroy replaces nothing, but a cluster that is gone stays gone', async () => {
  const inDestroy = (actions) =>
    deferralIn(main(), [change(MANAGED, actions, PROD), deferred()], undefined, true);
  expect((await inDestroy('delete create')).clusters).toHaveLength(1);
  expect(await inDestroy('create')).toBeUndefined();
});

test('a CA that is deferred by itself counts as the host does', async () => {
  const text = main({
    source: MANAGED,
    inBlock: `cluster_ca_certificate = ${READ}.certificate_authority[0].data`,
  });
  const deferral = await deferralIn(text, [deferred(undefined, { certificate_authority: true })]);
  expect(deferral.unknown.map(({ name }) => name)).toEqual(['cluster_ca_certificate']);
});

const EXTERNAL = change('data.external.a', 'read', {}, { result: true });
const more = 'data "external" "a" {}';
test.for([
  ['now has the name staging', main(), [deferred({ name: 'staging' })]],
  ['the name of data.aws_eks_cluster.this is not known', main(), [deferred({}, { name: true })]],
  [
    'now has the region us-east-2',
    main({ inSource: 'region = var.region' }),
    [deferred({ name: 'prod', region: 'us-east-2' })],
    [stored(READ, { ...PROD, region: 'eu-west-1' })],
  ],
  ['the state has no record of', main(), [deferred()], []],
  [
    'its token also waits for data.external.a',
    main({ inBlock: 'token = data.external.a.result.token', more }),
    [deferred(), EXTERNAL],
  ],
  [
    'the account of data.aws_eks_cluster.this waits for',
    main({ more: `${more}\nprovider "aws" { profile = data.external.a.result.profile }` }),
    [deferred(), EXTERNAL],
  ],
])('a stored host is in doubt: %s', async ([doubt, ...given]) => {
  expect((await deferralIn(...given)).doubt).toContain(doubt);
});

test.for([
  [undefined, {}],
  [undefined, { host: `${PROD.endpoint.toLowerCase()}:443` }],
  ['host', { host: 'https://DEF.gr7.eu-west-1.eks.amazonaws.com' }],
  ['host', { host: undefined }],
  ['CA', { ca: 'ANOTHER CA' }],
  ['CA', { ca: undefined }],
  ['account or region', { id: PROD.arn.replace('1111', '9999') }],
])('the part that has changed is %s when the cloud reports %o', ([part, reported]) => {
  expect(changedPart({ host: PROD.endpoint, ca: 'THE CA', id: PROD.arn, ...reported }, stored(READ))).toBe(
    part,
  );
});
