import { onTestFinished, vi } from 'vitest';
import { SECOND } from '../../../src/base/duration.ts';
import { createReporter } from '../../../src/base/reporter.ts';
import { DEFAULT_SETTINGS } from '../../../src/base/settings/index.ts';
import { Broker } from '../../../src/live/broker/broker.ts';
import { TOKEN_VARIABLE } from '../../../src/live/protocol.ts';
import { world } from '../../clouds/eks/setup.ts';
import { signEksToken } from '../../lab/aws/sign-token.ts';
import { createAuthority } from '../../lab/certificates.ts';
import { serve } from '../../lab/serve.ts';

const authority = createAuthority();
const keys = authority.server();

/** A broker, an AWS account with the user `ci` in the environment, and a cluster that only checks tokens. */
export async function setUpBroker(settings = {}) {
  const clock = { skew: 0 };
  const now = () => Date.now() - clock.skew;
  const account = await world({ now });
  const { aws } = account;
  const user = aws.addUser('ci');
  const barred = new Set();
  const limits = new Map();
  const heard = [];
  function answer({ url, headers, body }) {
    heard.push(url.pathname);
    const { identity } = aws.verifyToken(headers.authorization.slice('Bearer '.length), 'prod');
    if (!identity || barred.has(identity.principal)) return { status: 401, body: {} };
    if (url.pathname.endsWith('/namespaces')) return { body: { items: [{ metadata: { name: 'listed' } }] } };
    const action = JSON.parse(body).spec?.resourceAttributes;
    const allowed = action && (limits.get(identity.arn)?.(action) ?? true);
    return { status: 201, body: { status: { allowed, userInfo: { username: identity.arn } } } };
  }
  const cluster = await serve(
    (asked) => ({ ...answer(asked), headers: { date: new Date(now()).toUTCString() } }),
    keys,
  );
  aws.addCluster('prod', { endpoint: cluster.url });
  // Only the date is the test's to move.
  vi.useFakeTimers({ toFake: ['Date'], now: Math.floor(Date.now() / SECOND) * SECOND });
  onTestFinished(async () => {
    vi.useRealTimers();
    await cluster.close();
  });

  const lines = [];
  const reporter = createReporter('normal', { write: (line) => lines.push(line.trim()) }, {});
  const given = typeof settings === 'function' ? settings(cluster.url) : settings;
  const broker = new Broker({ settings: { ...DEFAULT_SETTINGS, ...given }, reporter });
  const block = { module: {}, provider: { key: 'kubernetes', file: 'main.tf', line: 1 } };
  const blocks = new Map([
    ['kubernetes@1', { block, identities: [], variables: [], namespaces: () => ['written'] }],
  ]);
  const begin = (more) =>
    broker.begin({
      startedAt: Date.now(),
      blocks,
      usesStoredTokens: false,
      ...more,
    });
  begin();

  /** What a plugin would send. */
  function request(token, { env = user.env, dropsStateOnError = false, ...fields } = {}) {
    const spec = { block: 'kubernetes@1', host: cluster.url, ca: authority.cert, logins: [], ...fields };
    return {
      spec: btoa(JSON.stringify(spec)),
      env: { ...account.env, NO_PROXY: '127.0.0.1', ...env, ...(token && { [TOKEN_VARIABLE]: token }) },
      cwd: account.home,
      dropsStateOnError,
    };
  }

  return {
    ...account,
    user,
    host: cluster.url,
    broker,
    begin,
    lines,
    request,
    /** Principals that the cluster refuses. */
    barred,
    /** By ARN, which actions the cluster allows a user or a session. The rest are administrators. */
    limits,
    /** The paths that the cluster was asked for. */
    heard,
    /** Set `clock.skew` to put this machine ahead of AWS and the cluster. */
    clock,
    ask: (token, more) => broker.answer(request(token, more)),
    /** A token as the aws provider would sign it. */
    tokenOf: (identity, ageMs = 0, origin = aws.url) => signEksToken(identity, 'prod', { ageMs, origin }),
    nameIn: ({ token }) => account.signerOf(token).principal.split('/').at(-1),
    callsOf: (action) => aws.calls.filter((call) => call.action === action),
    pass: (time) => vi.setSystemTime(Date.now() + time),
  };
}

/** The spec of a block whose token comes from a data source of an aws provider with these arguments. */
export const traced = (values = {}) => ({
  cloud: 'eks',
  logins: [
    { cloud: 'eks', role: 'traced', provider: 'aws', clusters: [{ name: 'prod' }], arguments: values },
  ],
});

/** The spec of a block with an untraced token, beside an aws provider with these arguments. */
export const beside = (values = {}) => ({
  logins: [{ cloud: 'eks', role: 'default', provider: 'aws', arguments: values }],
});

export const assuming = ({ arn }) => ({ assume_role: [{ role_arn: arn }] });
