// Evidence that looks like another fault, whose cure would do harm.
import { expect, test } from 'vitest';
import { diagnose, diagnoseWithoutError } from '../../src/diagnosis/diagnose.ts';
import { adviceText } from '../../src/diagnosis/render.ts';
import { error } from './forms.ts';

const HOST = 'https://abc.gr7.eu-west-1.eks.amazonaws.com';
const ROLE = 'arn:aws:iam::111122223333:role/deploy';
const ADDRESS = 'kubernetes_secret.a';
const BLOCK = {
  provider: 'kubernetes',
  at: 0,
  host: HOST,
  cloud: 'eks',
  principal: ROLE,
  credential: 'fresh',
};

const UNAUTHORIZED = error('Unauthorized', ADDRESS);
const FORBIDDEN = error(
  'secrets is forbidden: User "ci" cannot get resource "secrets" in API group ""',
  ADDRESS,
);
const NO_HOST = error('Get "http://localhost/api/v1/namespaces/a": dial tcp [::1]:80: refused', ADDRESS);
const NO_CLUSTER = error("reading EKS Cluster (prod): couldn't find resource", 'data.aws_eks_cluster.this');

const refused = { probe: { outcome: 'refused' } };
const cloud = (cluster, more = {}) => ({ cloudInfo: { cloud: 'eks', name: 'prod', cluster, ...more } });
const creates = (isInState) => ({ upcoming: { address: 'a.b', action: 'created', isInState } });

/** With no error, it is what `doctor` says. */
function adviceOf(failure, given, known = {}) {
  const evidence = { ...BLOCK, ...given };
  const findings = failure
    ? diagnose([{ error: failure, suspects: [evidence] }], known)
    : diagnoseWithoutError(evidence, [], known);
  return findings.map(adviceText).join('\n');
}

const recordedId = 'arn:aws:eks:eu-west-1:444455556666:cluster/prod';
const otherAccount = { recordedId, ...refused, ...cloud('elsewhere', { place: 'account 111122223333' }) };
const otherRegion = { recordedId, ...cloud({ name: 'prod', status: 'ACTIVE' }) };

test.each([
  [NO_HOST, { ...otherAccount, ...creates(true) }, 'another account'],
  [NO_CLUSTER, otherAccount, 'another account'],
  [UNAUTHORIZED, otherAccount, 'another account'],
  [undefined, otherAccount, 'another account'],
  [NO_HOST, { ...otherRegion, ...creates(true) }, 'looks for it elsewhere'],
  [NO_CLUSTER, otherRegion, 'looks for it elsewhere'],
  [undefined, { ...otherRegion, ...creates(true) }, 'looks for it elsewhere'],
])(
  'a login to the wrong place is not told to create, forget or grant (%#)',
  (failure, evidence, headline) => {
    const advice = adviceOf(failure, evidence);
    expect(advice).toContain(headline);
    expect(advice).not.toMatch(/gone|-target|state rm|access-entry/);
  },
);

test('a new cluster beside the recorded one is still to be created', () => {
  expect(adviceOf(NO_HOST, { ...otherRegion, ...creates(false) })).toContain('apply -target=a.b');
});

test("a proxy whose name does not resolve proves nothing of the cluster's", () => {
  const adviceAfter = (name) =>
    adviceOf(undefined, {
      probe: { outcome: 'unreachable', reason: 'dns', detail: `getaddrinfo ENOTFOUND ${name}` },
      ...cloud('absent'),
      objects: [ADDRESS],
    });
  expect(adviceAfter(new URL(HOST).hostname)).toContain('is gone');
  expect(adviceAfter('proxy.example')).not.toContain('is gone');
});

test.each([[creates(false)], [{ probe: { outcome: 'accepted' } }], [{}]])(
  'a destroy with no host is never told to apply (%#)',
  (evidence) => {
    const told = /terraform apply|apply it first/;
    expect(adviceOf(NO_HOST, evidence)).toMatch(told);
    expect(adviceOf(NO_HOST, evidence, { isDestroy: true })).not.toMatch(told);
  },
);

const entry = { address: 'module.eks.aws_eks_access_entry.this["ci"]', kind: 'eks' };

test.each([
  [UNAUTHORIZED, refused],
  [FORBIDDEN, {}],
  [undefined, refused],
  [undefined, { probe: { outcome: 'accepted' }, withoutRightsIn: ['default'] }],
])('access that the configuration gives is applied, and not granted by hand (%#)', (failure, evidence) => {
  const advice = adviceOf(failure, { ...evidence, missingGrants: [entry] });
  expect(advice).toContain('depends_on = [module.eks]');
  expect(advice).toContain(`terraform apply '-target=${entry.address}'`);
  expect(advice).not.toContain('aws eks');
});

test('depends_on is written for the module of the object that failed', () => {
  const failure = error('Unauthorized', `module.eks.module.apps["a"].${ADDRESS}`);
  expect(adviceOf(failure, refused, { removedGrants: [entry] })).toContain(
    'depends_on = [aws_eks_access_entry.this]',
  );
});

test('of the assignments that a run removed, the one for this identity is named without a guess', () => {
  const [own, other] = ['own', 'other'].map((name) => ({ address: `a.${name}`, kind: 'aks' }));
  const advice = adviceOf(FORBIDDEN, { cloud: 'aks', missingGrants: [own] }, { removedGrants: [own, other] });
  expect(advice).toMatch(/removed its own access.*depends_on = \[a\.own\]/s);
  expect(advice).not.toContain('guess');
});

test.each([UNAUTHORIZED, FORBIDDEN])('a change to aws-auth is suspected of a refusal (%#)', (failure) => {
  const changedGrants = [{ address: 'a.aws_auth', kind: 'aws-auth', isUpdate: true }];
  expect(adviceOf(failure, refused, { changedGrants })).toContain("A guess: this run's change to a.aws_auth");
});

test('the cluster is cleared of blame only once it has accepted a new token', () => {
  const expired = { token: { age: 0, isExpired: true } };
  const guess = 'A guess: nothing needs fixing';
  expect(adviceOf(UNAUTHORIZED, { ...expired, ...refused, credential: 'token' })).toContain(guess);
  expect(adviceOf(UNAUTHORIZED, { ...expired, probe: { outcome: 'accepted' } })).not.toContain(guess);
});

test('objects that may have been made in another cluster are not said to have gone with this one', () => {
  const gone = { host: undefined, ...cloud('absent', { isRecordedPlace: true }), objects: [ADDRESS] };
  expect(adviceOf(NO_HOST, gone)).toContain('went with it');
  expect(adviceOf(NO_HOST, { ...gone, mayHaveMoved: true })).toContain('Only for those that were in it');
});
