import { split } from 'shlex';
import { expect, test } from 'vitest';
import { diagnose, diagnoseWithoutError } from '../../src/diagnosis/diagnose.ts';
import { renderFinding } from '../../src/diagnosis/render.ts';
import { error } from './forms.ts';

const HOST = 'https://abc.gr7.eu-west-1.eks.amazonaws.com';
const ROLE = 'arn:aws:iam::111122223333:role/deploy';
const MINUTE = 60_000;
const ADDRESS = 'kubernetes_secret.a';

const UNAUTHORIZED = error('Unauthorized', ADDRESS);
const NO_ANSWER = error(`Get "${HOST}/api/v1/namespaces": dial tcp 192.0.2.1:443: i/o timeout`, ADDRESS);
const NO_HOST = error(
  'Get "http://localhost/api/v1/namespaces/a": dial tcp [::1]:80: connect: connection refused',
  ADDRESS,
);
const NO_MAP = error('The configmap "aws-auth" does not exist', 'kubernetes_config_map_v1_data.a');
const NO_CLUSTER = error("reading EKS Cluster (prod): couldn't find resource", 'data.aws_eks_cluster.this');
const IN_USE = error('cannot re-use a name that is still in use', 'helm_release.a');

const BLOCK = {
  provider: 'provider "kubernetes" (main.tf:1)',
  at: 0,
  host: HOST,
  cloud: 'eks',
  principal: ROLE,
  credential: 'fresh',
};
const accepted = { probe: { outcome: 'accepted' } };
const refused = { probe: { outcome: 'refused' } };
const silent = (reason, detail = `ENOTFOUND ${new URL(HOST).hostname}`) => ({
  probe: { outcome: 'unreachable', reason, detail },
});
const cloud = (cluster, more = {}) => ({ cloudInfo: { cloud: 'eks', name: 'prod', cluster, ...more } });
const active = (fields = {}, more = {}) =>
  cloud({ name: 'prod', status: 'ACTIVE', publicEndpoint: true, ...fields }, more);

const findingsOf = (failure, evidence, known = {}, release?) =>
  diagnose([{ error: failure, suspects: [{ ...BLOCK, ...evidence }], release }], known);
const textOf = (findings) =>
  findings
    .map((finding) => renderFinding(finding))
    .join('\n')
    .replace(/\s+/g, ' ');
const commandsOf = (findings) =>
  findings.flatMap(({ steps }) => steps.flatMap(({ commands = [] }) => commands));

const CASES = [
  [
    'an expired token',
    UNAUTHORIZED,
    { ...accepted, token: { age: 16 * MINUTE, isExpired: true } },
    'The token had expired',
    'token 16m old, expired',
  ],
  [
    'a token of unknown age',
    UNAUTHORIZED,
    accepted,
    'but accepts a new one',
    'A guess: the token had expired',
  ],
  [
    'a skewed clock',
    UNAUTHORIZED,
    { probe: { outcome: 'refused', clockSkew: -20 * MINUTE } },
    'clock is wrong',
    '20m behind',
  ],
  [
    'a clock that is nearly right',
    UNAUTHORIZED,
    { probe: { outcome: 'refused', clockSkew: MINUTE } },
    'does not know this identity',
    'If the cluster uses access entries',
  ],
  [
    'a role with a known path',
    UNAUTHORIZED,
    { ...refused, ...active({}, { authenticationMode: 'API', entry: null, roleArn: `${ROLE}-x` }) },
    'does not know',
    `--principal-arn ${ROLE}-x`,
  ],
  [
    'an entry that does not work',
    UNAUTHORIZED,
    { ...refused, ...active({}, { authenticationMode: 'API', entry: ROLE }) },
    'does not know',
    'A guess: the entry is seconds old',
  ],
  [
    'a cluster with only aws-auth',
    UNAUTHORIZED,
    { ...refused, ...active({}, { authenticationMode: 'CONFIG_MAP' }) },
    'does not know',
    `- rolearn: ${ROLE}`,
  ],
  [
    "another cluster's name",
    UNAUTHORIZED,
    { ...refused, ca: 'one', ...active({ ca: 'two' }) },
    'signed for another cluster',
    'signed for prod',
  ],
  [
    'an Entra token',
    UNAUTHORIZED,
    { ...refused, cloud: 'aks' },
    'does not know',
    'A guess: the cluster does not use Entra ID',
  ],
  [
    'a fixed token',
    UNAUTHORIZED,
    { ...refused, cloud: undefined, credential: 'token' },
    'refuses the token',
    'cannot renew it',
  ],
  [
    'an ended login',
    UNAUTHORIZED,
    { ...refused, credential: 'token', loginProblem: 'ExpiredToken' },
    'cloud login has ended',
    'Session keys cannot be renewed',
  ],
  ['a probe that got no answer', UNAUTHORIZED, silent('tls'), 'The cluster refused the token', 'A guess'],
  [
    'an allow-list',
    NO_ANSWER,
    { ...silent('timeout'), ...active({ allowedRanges: ['192.0.2.0/24'] }) },
    'could not be reached',
    'only from 192.0.2.0/24',
  ],
  [
    'a public endpoint',
    NO_ANSWER,
    { ...silent('timeout'), ...active() },
    'could not be reached',
    'A guess: a firewall',
  ],
  [
    'a deletion under way',
    NO_ANSWER,
    { ...silent('timeout'), ...active({ status: 'DELETING' }) },
    'is being deleted',
    'status DELETING',
  ],
  [
    'a replacement that is done',
    NO_ANSWER,
    { ...silent('dns'), ca: 'one', ...active({ ca: 'two' }) },
    'could not be reached',
    'after a replacement',
  ],
  ...[
    ['UPDATING', 'being changed'],
    ['RECONCILING', 'being changed'],
    ['Upgrading', 'being changed'],
    ['Starting', 'starting'],
    ['Stopping', 'stopped'],
    ['STOPPING', 'being deleted'],
    ['PROVISIONING', 'still being created'],
  ].map(([status, words]) => [
    status,
    NO_ANSWER,
    { ...silent('timeout'), ...active({ status }) },
    `is ${words}`,
    status,
  ]),
  [
    'a private cluster that is also being changed',
    NO_ANSWER,
    { ...silent('timeout'), ...active({ status: 'UPDATING', publicEndpoint: false }) },
    'could not be reached',
    "inside the cluster's network",
  ],
  [
    'an upgrade that is over',
    NO_ANSWER,
    { ...accepted, ...active({ status: 'Upgrading' }) },
    'being changed, but answers now',
    'Wait',
  ],
  [
    'a read that is put off',
    NO_HOST,
    { host: undefined, deferred: { address: 'data.a.b', awaited: ['a.c'] } },
    'put off until apply',
    'waits for a.c',
  ],
  [
    'a principal that STS does not name',
    UNAUTHORIZED,
    { ...refused, principal: undefined },
    'STS did not identify',
    'get-caller-identity',
  ],
  ['an outage that is over', NO_ANSWER, accepted, 'answers now', 'A guess'],
  [
    'a lost host',
    NO_HOST,
    {
      host: undefined,
      ...cloud('absent', { isOnlyPlace: true }),
      objects: [ADDRESS],
      upcoming: { address: 'a.b', action: 'created' },
    },
    'is gone',
    `state rm ${ADDRESS}`,
  ],
  [
    'a new cluster',
    NO_HOST,
    { host: undefined, ...cloud('absent'), objects: [], upcoming: { address: 'a.b', action: 'created' } },
    'does not exist yet',
    '-target=a.b',
  ],
  [
    'a data source of a lost cluster',
    NO_CLUSTER,
    { ...silent('dns'), ...cloud('absent'), objects: [ADDRESS] },
    'is gone',
    'add -refresh=false',
  ],
  ['a map that came late', NO_MAP, { ...accepted, hasAwsAuth: true }, 'is there now', 'A guess'],
  ['a map behind a refusal', NO_MAP, refused, 'does not know this identity', 'kubernetes-unauthorized'],
];

test.each(CASES)('%s is told apart, in 80 columns', (_, failure, evidence, headline, detail) => {
  const [finding, ...others] = findingsOf(failure, evidence);
  expect([finding.headline, others]).toEqual([expect.stringContaining(headline), []]);
  expect(textOf([finding])).toContain(detail);
  expect(textOf([finding])).not.toContain('undefined');
  const prose = renderFinding(finding)
    .split('\n')
    .filter((line) => !/^ {4}\S/.test(line));
  expect(prose.filter((line) => `tfauth: ${line}`.length > 80)).toEqual([]);
});

test.each([
  ['the cloud was not asked', silent('dns')],
  ['it may be the wrong account', { ...silent('dns'), ...cloud('elsewhere') }],
  ['its name still resolves', { ...silent('timeout'), ...cloud('absent') }],
  ['it answers', { ...refused, ...cloud('absent') }],
])('no state rm is offered when %s', (_, evidence) => {
  const [finding] = findingsOf(NO_ANSWER, { ...evidence, objects: [ADDRESS] });
  expect(finding.cause).toBe('cluster-unreachable');
  expect(textOf([finding])).not.toMatch(/is gone|state rm/);
});

test.each([
  ['an EKS name that no longer resolves', HOST, 'dns', false, true],
  ['an address, asked where state has the cluster', 'https://192.0.2.1', 'timeout', true, true],
  ["a tunnel's address", 'https://127.0.0.1:8443', 'connection-refused', false, false],
  ['a name that only a VPN resolves', 'https://prod.privatelink.westeurope.azmk8s.io', 'dns', false, false],
  ['a cluster with no host', undefined, 'dns', false, false],
])('whether %s is surely gone', (_, host, reason, isRecordedPlace, isSure) => {
  const evidence = {
    ...BLOCK,
    host,
    ...silent(reason),
    ...cloud('absent', { isRecordedPlace }),
    objects: [ADDRESS],
  };
  expect(textOf(diagnoseWithoutError(evidence, [], {}))).toMatch(
    isSure ? /is gone.*went with it.*state rm/ : /may be gone.*A guess.*Only when you are sure.*state rm/,
  );
});

test('a resolver that is down does not prove a cluster gone', () => {
  const evidence = { ...silent('dns', 'getaddrinfo EAI_AGAIN'), ...cloud('absent'), objects: [ADDRESS] };
  expect(textOf(findingsOf(NO_ANSWER, evidence))).toContain('may be gone');
});

test('a search by host that finds nothing is offered no state rm, unless an EKS name is gone too', () => {
  const unnamed = { ...silent('dns'), ...cloud('absent', { name: undefined }), objects: [ADDRESS] };
  const said = (host) => textOf(diagnoseWithoutError({ ...BLOCK, ...unnamed, host }, [], {}));
  expect(said('https://prod.privatelink.westeurope.azmk8s.io')).not.toMatch(/gone|state rm/);
  expect(said(HOST)).toContain('state rm');
});

test("a provider with no host is offered no state rm without the cloud's word", () => {
  const known = { globalOptions: ['-chdir=infra'], variableOptions: ['-var-file=a.tfvars'] };
  const commands = commandsOf(findingsOf(NO_HOST, {}, known));
  expect(commands[0]).toBe('tfauth doctor -chdir=infra -var-file=a.tfvars');
  expect(commands.join()).not.toContain('state rm');
  for (const evidence of [accepted, active()])
    expect(commandsOf(findingsOf(NO_HOST, evidence))).toEqual(['terraform apply -target=ADDRESS']);
});

test.each([
  ['failed with exit code 1', { credential: undefined }, 'tfauth doctor'],
  ['failed with exit code 1', { credential: 'token', loginProblem: 'no keys' }, 'No new token can be made'],
  ['failed with exit code 1', accepted, 'a token can be made now'],
  ['not found', { credential: undefined }, 'left its override'],
])("nobody is told to run tfauth's own plugin by hand (%#)", (how, evidence, advice) => {
  const failure = error(
    `Get "${HOST}/version": getting credentials: exec: executable tfauth ${how}`,
    ADDRESS,
  );
  expect(textOf(findingsOf(failure, evidence))).toContain(advice);
  for (const findings of [findingsOf(failure, evidence), diagnose([{ error: failure, suspects: [] }], {})])
    expect(textOf(findings)).not.toMatch(/by hand|tfauth token/);
});

test.each([
  ['exec: signal: killed', 'tfauth doctor'],
  ['decoding stdout: no kind "A" is registered', 'tfauth doctor'],
  ['exec: fork/exec /usr/bin/tfauth: no such file or directory', 'left its override'],
])('nor is anybody when the error says only "%s"', (how, advice) => {
  const failure = error(`Get "${HOST}/version": getting credentials: ${how}`, ADDRESS);
  expect(textOf(diagnose([{ error: failure, suspects: [] }], {}))).toContain(advice);
});

test('the backup and state rm work on the state that the run used', () => {
  const odd = `kubernetes_secret.a["it's $(x)"]`;
  const evidence = { ...silent('dns'), ...cloud('absent'), objects: [odd] };
  const known = { tool: 'tofu', globalOptions: ['-chdir=infra'], stateFile: 'prod.tfstate' };
  expect(
    commandsOf(findingsOf(NO_ANSWER, evidence, known)).map((command) =>
      split(command.replaceAll('infra\\', 'infra/')),
    ),
  ).toEqual([
    ['cp', 'infra/prod.tfstate', 'backup-19700101T000000Z.tfstate'],
    ['tofu', '-chdir=infra', 'state', 'rm', '-state=prod.tfstate', odd],
  ]);
  expect(commandsOf(findingsOf(NO_ANSWER, evidence, { unit: 'eu/app' }))[0]).toBe(
    '(cd eu/app && terragrunt state pull) > backup-eu-app-19700101T000000Z.tfstate',
  );
});

test("a missing cluster with nothing in state is not tfauth's business", () => {
  expect(findingsOf(NO_CLUSTER, { host: undefined, ...cloud('absent'), objects: [] })).toEqual([]);
});

test('a cluster that state knows nothing of is not called gone', () => {
  for (const objects of [[], undefined])
    expect(diagnoseWithoutError({ ...BLOCK, host: undefined, ...cloud('absent'), objects }, [], {})).toEqual(
      [],
    );
});

test('evidence about another host than the error names is not used', () => {
  const findings = findingsOf(NO_ANSWER, {
    host: 'https://old.example',
    ...silent('dns'),
    ...cloud('absent'),
    objects: [ADDRESS],
  });
  expect(textOf(findings)).toMatch(/could not be reached.*abc\.gr7/);
});

test('two blocks with one fault share a finding, and a healthy one is left out', () => {
  const block = (name, evidence) => ({ ...BLOCK, provider: `provider "${name}" (main.tf:1)`, ...evidence });
  const suspects = [block('helm', refused), block('kubernetes', refused), block('kubectl', accepted)];
  const [finding, ...others] = diagnose([{ error: error('Unauthorized'), suspects }], {});
  expect(others).toEqual([]);
  expect(finding.facts.filter(([label]) => label === 'provider').map(([, value]) => value)).toEqual([
    'helm (main.tf:1)',
    'kubernetes (main.tf:1)',
  ]);
});

const release = (isInState, ...statuses) => ({
  address: 'helm_release.a',
  name: 'web',
  namespace: 'apps',
  isInState,
  revisions: statuses.map((status, at) => ({ number: at + 1, status, createdAt: 0 })),
});

test.each([
  [release(true, 'deployed', 'failed', 'pending-upgrade'), ['helm rollback web 1']],
  [
    release(false, 'deployed', 'pending-upgrade'),
    ['helm rollback web 1', 'terraform import helm_release.a apps/web'],
  ],
  [release(true, 'failed', 'pending-upgrade'), ['helm rollback web 1']],
  [release(false, 'pending-install'), ['helm uninstall web']],
  [release(true, 'superseded', 'uninstalling'), ['helm uninstall web']],
  [release(false, 'failed'), ['terraform import helm_release.a apps/web']],
  [release(true, 'deployed'), []],
  [release(undefined, 'deployed'), []],
  [release(false), []],
])("a release's history decides its repair (%#)", (found, commands) => {
  const printed = commandsOf(diagnoseWithoutError({ ...BLOCK, ...accepted }, [found], {}));
  expect(printed.map((command) => command.replace(/ --namespace=apps .*/, ''))).toEqual(commands);
});

test('a release that is seen to be healthy is never offered for removal', () => {
  const stuck = error('another operation (install/upgrade/rollback) is in progress', 'helm_release.a');
  const said = (failure, isInState) => findingsOf(failure, accepted, {}, release(isInState, 'deployed'));
  expect(textOf(said(stuck, true))).toContain('not pending now');
  expect(textOf(said(IN_USE, true))).toContain('in state already');
  expect(commandsOf([...said(stuck, true), ...said(IN_USE, true)])).toEqual([]);
  expect(commandsOf(said(IN_USE, undefined))).toEqual(['terraform import helm_release.a apps/web']);
});

test('a release whose history cannot be read still gets its names', () => {
  const unread = { ...release(false), revisions: undefined };
  expect(commandsOf(findingsOf(IN_USE, accepted, {}, unread))).toEqual([
    `helm status web --namespace=apps --kube-apiserver=${HOST}`,
    'terraform import helm_release.a apps/web',
    `helm uninstall web --namespace=apps --kube-apiserver=${HOST}`,
  ]);
});

test('doctor --fix is offered for what it can prove, on the same configuration', () => {
  const known = { globalOptions: ['-chdir=infra'] };
  const lost = (more) => ({ ...silent('dns'), ...cloud('absent', more), objects: [ADDRESS] });
  const offers = (findings) => textOf(findings).includes('tfauth doctor --fix -chdir=infra');
  expect(offers(findingsOf(NO_ANSWER, lost({ isRecordedPlace: true }), known))).toBe(true);
  expect(offers(findingsOf(NO_ANSWER, lost({}), known))).toBe(false);
  expect(offers(findingsOf(NO_ANSWER, lost({ isRecordedPlace: true }), { ...known, stateFile: 'a' }))).toBe(
    false,
  );
  for (const found of [release(false, 'deployed'), release(true, 'deployed', 'pending-upgrade')])
    expect(offers(findingsOf(IN_USE, accepted, known, found))).toBe(true);
});

test('a destroy is never told to replace the cluster', () => {
  const evidence = { host: undefined, upcoming: { address: 'a.b', action: 'replaced' } };
  const findings = findingsOf(NO_HOST, evidence, { isDestroy: true });
  expect([commandsOf(findings), textOf(findings)]).toEqual([[], expect.stringContaining('-refresh=false')]);
});
