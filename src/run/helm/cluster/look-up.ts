import { SECOND } from '../../../base/duration.ts';
import { clusterUrl } from '../../../base/http/url.ts';
import { isRecord } from '../../../base/json.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../../base/timeout.ts';
import { classify } from '../../../diagnosis/causes.ts';
import type { ClusterLogin } from '../../../diagnosis/evidence/credential.ts';
import { type HelmRecord, listRecords, type RecordKind } from '../../../diagnosis/evidence/releases.ts';
import type { ClusterReply } from '../../../kubernetes/api.ts';
import type { Run } from '../../context.ts';
import { type Answer, type Fault, unknown } from './answers.ts';
import type { Connection } from './connection.ts';

/** The same as client-go's timeout for a TLS handshake. */
const TIMEOUT = 10 * SECOND;
const KINDS: Readonly<Record<string, readonly [RecordKind, RecordKind]>> = {
  '': ['secrets', 'configmaps'],
  secret: ['secrets', 'configmaps'],
  configmap: ['configmaps', 'secrets'],
};

/** Where a driver keeps its records, and where else they could be. Undefined if that is not in the cluster. */
export function kindsOf(driver: string): readonly [RecordKind, RecordKind] | undefined {
  return KINDS[driver.replace(/s$/, '')];
}

export interface Question {
  readonly namespace: string;
  readonly names: readonly string[];
  /** The statuses that count against the provider, even if the token that got them is only from the state. */
  readonly refusals: readonly number[];
}

/** Asks a cluster for some releases of one namespace, as their provider would. Gives an answer for each name. */
export async function lookUpReleases(
  connection: Connection,
  { namespace, names, refusals }: Question,
  run: Run,
): Promise<(name: string) => Answer> {
  const { driver, inspection } = connection;
  const { access, endpoint, gap = 'it has no host', isBroken } = inspection;
  const host = (access ?? endpoint)?.host;
  const forAll = (answer: Answer) => () => ({ ...answer, host });
  if (isBroken) return forAll({ kind: 'failed', fault: unconfigured(gap) });
  const [kind, otherKind] = (driver !== undefined && kindsOf(driver)) || [];
  const list = (login: ClusterLogin, where = kind ?? 'secrets', wanted = names) =>
    withTimeout(TIMEOUT, run.stopped, (signal) => listRecords(login, where, namespace, wanted, signal)).catch(
      (): ClusterReply => ({ outcome: 'unreachable', reason: 'timeout', detail: 'no answer in time' }),
    );
  if (!access || !kind || !otherKind) {
    // Whatever else is not known, a host that does not answer tfauth does not answer the provider.
    const anonymous = { credential: undefined, access: access ?? endpoint };
    const reply = await list(anonymous);
    // An alert is the server's own objection, as to a missing client certificate.
    const isDown = 'reason' in reply && !/alert/i.test(reply.detail);
    const why = access ? `its helm_driver is ${driver ?? 'not known'}` : gap;
    return forAll(isDown ? { kind: 'failed', fault: faultOf(reply, anonymous) } : unknown(why));
  }

  const own = await connection.own();
  if (inspection.exec && own.problem) return forAll({ kind: 'failed', fault: pluginFault(own.problem) });
  const first = await list(own);
  const isDenied = 'status' in first && [401, 403].includes(first.status);
  // A token from the state may have expired, while the provider has read a new one.
  const isOwn = inspection.wasReported || own.token !== inspection.token;
  const isEvidence = own.credential !== undefined && (isOwn || !isDenied || refusals.includes(first.status));
  const fresh = isDenied ? await connection.fresh() : undefined;
  const second = fresh ? await list(fresh) : first;

  if (!Array.isArray(second)) {
    if (isDenied && !isEvidence && !fresh)
      return forAll(unknown(inspection.gap ?? 'its token is not known yet'));
    const fault = fresh && (await hasEnded(fresh, second, run)) ? LOGIN_ENDED : faultOf(second, fresh ?? own);
    return forAll({ kind: 'failed', fault });
  }
  const fault = !Array.isArray(first) && isEvidence ? faultOf(first, own) : undefined;
  // The provider does not see a release that was installed with the other driver.
  const absent = names.filter((name) => !isInstalled(second, name));
  const others = absent.length > 0 ? await list(fresh ?? own, otherKind, absent) : [];
  return (name) => {
    const isMisplaced = Array.isArray(others) && isInstalled(others, name);
    const records = (isMisplaced ? others : second).filter((record) => record.name === name);
    if (!isInstalled(records, name)) return { kind: 'gone', host };
    return {
      kind: 'running',
      host,
      records: records.map(({ uid }) => uid),
      isUpgraded: records.some(({ number }) => number > 1),
      fault: isMisplaced ? wrongDriver(kind, otherKind) : fault,
    };
  };
}

/**
 * Helm goes by the latest record. That is a superseded one when a later one was deleted by hand, which is the usual
 * cure for a stuck upgrade.
 */
export function isInstalled(records: readonly HelmRecord[], name: string): boolean {
  const [latest] = records.filter((record) => record.name === name).sort((a, b) => b.number - a.number);
  return latest !== undefined && latest.status !== 'uninstalled';
}

function faultOf(reply: ClusterReply, { access, problem = '' }: ClusterLogin): Fault {
  const origin = clusterUrl(access?.host ?? '')?.origin;
  const fault = (text: string, summary: string): Fault => ({
    text: `the cluster at ${origin}${access?.route.proxy ? ', through its proxy,' : ''} ${text}`,
    summary,
    needsDiagnosis: true,
    hasAnswered: reply.outcome === 'answered',
  });
  if (reply.outcome !== 'answered') {
    const isRefused = reply.outcome === 'unreachable' && reply.reason === 'connection-refused';
    const detail = isRefused ? 'connection refused' : reply.detail;
    const summary = `Kubernetes cluster unreachable: dial tcp: ${detail}`;
    const isUnreachable = reply.outcome !== 'unreachable' || reply.reason !== 'tls';
    return { ...fault(`cannot be reached: ${detail}`, summary), isUnreachable };
  }
  if (reply.status === 401) {
    const cause = classify({ severity: 'error', summary: problem, detail: '', address: null });
    if (cause === 'cloud-credentials-expired') return LOGIN_ENDED;
    const renewal = problem && `, and the token cannot be renewed: ${problem.replace(/\.$/, '')}`;
    return fault(`refuses the provider's credentials (401 Unauthorized)${renewal}`, 'Unauthorized');
  }
  const message = isRecord(reply.body) && typeof reply.body.message === 'string' ? reply.body.message : '';
  return fault(
    `answers ${reply.status}: ${message || 'it lists no releases'}`,
    message || `HTTP ${reply.status}`,
  );
}

/** A token that has expired as soon as it is minted was signed by a login that has ended. */
async function hasEnded(
  { token, target }: ClusterLogin,
  reply: ClusterReply,
  { broker, stopped }: Run,
): Promise<boolean> {
  if (!token || !target || reply.outcome !== 'answered' || reply.status !== 401) return false;
  const standing = withTimeout(CLOUD_TIMEOUT, stopped, () => broker.minter.identify(token, target));
  return (await standing.catch(() => undefined))?.expired === true;
}

const LOGIN_ENDED: Fault = {
  text: 'the cloud login has expired, so the cluster refuses its tokens (401 Unauthorized). Log in again',
  summary: 'ExpiredToken: the cloud login has ended',
  hasAnswered: true,
};

export function unconfigured(why: string): Fault {
  return {
    text: `the provider has no cluster to ask, as ${why}`,
    summary: 'Kubernetes cluster unreachable: invalid configuration: no configuration has been provided',
  };
}

function pluginFault(problem: string): Fault {
  return {
    text: `the provider's exec plugin fails: ${problem}`,
    summary: `getting credentials: exec: ${problem}`,
  };
}

export function wrongDriver(kind: RecordKind, otherKind: RecordKind): Fault {
  const text = `Helm's records are in ${otherKind}, and the provider's helm_driver has it look in ${kind}`;
  return { text, summary: text };
}
