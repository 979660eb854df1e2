// The repairs of Helm releases: marking an interrupted revision as failed, and importing a release.
import { lazily } from '../../base/cached.ts';
import { formatDuration, SECOND } from '../../base/duration.ts';
import { TfauthError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { CLUSTER_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { type ClusterLogin, logIn } from '../../diagnosis/evidence/credential.ts';
import { blockOf } from '../../diagnosis/evidence/owners.ts';
import type { Inspection } from '../../diagnosis/evidence/provider.ts';
import { listRecords, storedNames } from '../../diagnosis/evidence/releases.ts';
import type { Fact } from '../../diagnosis/findings.ts';
import { type ClusterReply, clusterGet, clusterPut, isSameHost } from '../../kubernetes/api.ts';
import { decodeRecord, markedFailed, type WholeRecord, writtenAt } from '../../kubernetes/helm-record.ts';
import { type ConfiguredRelease, configuredReleases } from './configured-releases.ts';
import {
  isSameInstall,
  otherWorkspaces,
  ownerInCluster,
  ownerInStates,
  ownerInUnits,
  ownerInWorkspaces,
  statesOfOtherWorkspaces,
} from './other-owner.ts';
import { type Claim, joinSurveys, type Repair, type RepairContext, type Survey } from './repair.ts';
import type { RepairedState } from './state.ts';

/** A configured release, and the block through which it reaches its cluster. */
interface Subject extends ConfiguredRelease {
  readonly inspection: Inspection;
  logIn(): Promise<ClusterLogin>;
}

/** A release's newest revision in the cluster. */
interface Latest extends WholeRecord {
  readonly path: string;
  /** By the cluster's clock, since that dated the record. */
  readonly age: number;
}

/** `reachable` has the helm blocks whose clusters accept them. */
export async function surveyReleases(
  reachable: readonly Inspection[],
  context: RepairContext,
): Promise<Survey> {
  const { query, protections, otherUnits } = context;
  const configured = reachable.length > 0 ? await configuredReleases(query) : [];
  if (!configured) {
    const why = query.errors[0]?.summary ?? 'tfauth starts no plan on a remote backend';
    const leftAlone = [`every Helm release, for want of a plan that lists them: ${why}`];
    return { repairs: [], leftAlone, claims: reachable.map(({ access }) => ({ host: access?.host })) };
  }
  const blocks = protections.map(({ block }) => block);
  const subjects = configured.flatMap((release): Subject[] => {
    const block = blockOf(release.address, blocks, query.context.configuration);
    const inspection = reachable.find((each) => each.block === block);
    const isLive = protections.some((each) => each.block === block && each.kind === 'live');
    return inspection ? [{ ...release, inspection, logIn: () => logIn(inspection, isLive, context) }] : [];
  });
  const workspaces = lazily(() => statesOfOtherWorkspaces(query.context));
  const otherStates = async ({ address }: Subject) =>
    new Map([
      ['this state', context.objects.filter((object) => object.address !== address || object.deposed)],
      ...[...otherUnits].map(([path, unit]) => [`the state of unit ${path}`, unit?.objects] as const),
      ...[...((await workspaces()) ?? [])].map(
        ([name, objects]) => [`the state of workspace ${name}`, objects] as const,
      ),
    ]);
  const surveys: Partial<Survey>[] = [{ claims: subjects.map((subject) => claimOf(subject)) }];
  for (const subject of subjects) {
    const whyNotOurs = async (latest: Latest, isOurs: boolean) =>
      (isOurs ? undefined : mismatch(subject, subjects, latest)) ??
      ownerInCluster(latest) ??
      ownerInStates(subject, latest, await otherStates(subject), isOurs) ??
      ownerInUnits(claimOf(subject, latest), otherUnits, isOurs) ??
      (isOurs
        ? undefined
        : ownerInWorkspaces(
            { address: subject.address, host: subject.inspection.access?.host },
            context.objects,
            await workspaces(),
          ));
    surveys.push(await surveyRelease(subject, whyNotOurs, context));
  }
  return joinSurveys(surveys);
}

async function surveyRelease(
  subject: Subject,
  whyNotOurs: (latest: Latest, isOurs: boolean) => Promise<string | undefined>,
  context: RepairContext,
): Promise<Partial<Survey>> {
  const { address, name, namespace } = subject;
  const leave = (why: string) => ({ leftAlone: [`${address} (${namespace}/${name}): ${why}`] });
  const stored = context.objects.find((object) => object.address === address && !object.deposed);
  const names = stored && storedNames(stored);
  const isInState = names?.name === name && names.namespace === namespace;
  if (!isInState && (stored || !subject.isNew)) return {};
  const latest = await latestRevision(subject, isInState, context);
  if (typeof latest === 'string') return leave(latest);
  if (!latest) return {};

  const { status } = latest.release.info;
  const isPending = status.startsWith('pending-');
  const claims = [claimOf(subject, latest)];
  if (!isPending && !['deployed', 'failed'].includes(status)) return { ...leave(`it is ${status}`), claims };
  // A release of the same name may have taken its place, or the block may now point at another cluster.
  const isOurs = stored !== undefined && isSameInstall(stored, latest) !== false;
  const doubt =
    (await whyNotOurs(latest, isOurs)) ??
    (isPending ? whyStillRunning(subject, stored?.attributes, latest) : undefined);
  if (doubt) return { ...leave(doubt), claims };
  const freeing = isPending ? markFailed(subject, latest, isOurs, context) : undefined;
  const importing = isInState ? undefined : importRelease(subject, latest, freeing, context);
  return { repairs: [freeing, importing].filter((repair) => repair !== undefined), claims };
}

function mismatch(subject: Subject, all: readonly Subject[], { release }: Latest): string | undefined {
  const { name: chart } = release.chart.metadata;
  if (subject.chart !== chart)
    return `it runs the chart ${chart}, and the configuration's is ${subject.chart ?? 'not known yet'}`;
  const twin = all.find(
    (other) =>
      other !== subject &&
      other.name === subject.name &&
      other.namespace === subject.namespace &&
      isSameHost(other.inspection.access?.host, subject.inspection.access?.host),
  );
  return twin && `${twin.address} has the same name`;
}

function claimOf({ inspection, namespace, name }: Subject, latest?: Latest): Claim {
  const installedAt = latest?.release.info.first_deployed;
  return { host: inspection.access?.host, release: `${namespace}/${name}`, installedAt };
}

/** A release that another workspace is installing is in no state yet, and only that run's lock shows it. */
async function expectIdleWorkspaces(state: RepairedState, { query }: RepairContext): Promise<void> {
  const names = await otherWorkspaces(query.context);
  if (!names) throw new TfauthError('the other workspaces cannot be listed');
  for (const name of names) await state.expectUnlocked(name);
}

/** The run that is installing it may have had the timeout that is in the state, if that is longer. */
export function whyStillRunning({ timeout }: Subject, stored: unknown, { age }: Latest): string | undefined {
  if (timeout === undefined) return 'it is pending, and its timeout is not known yet';
  if (timeout <= 0) return 'it is pending, and with a timeout of 0, Helm waits for a hook without limit';
  const longest = Math.max(timeout, (isRecord(stored) && Number(stored.timeout)) || 0) * SECOND;
  if (age > longest) return undefined;
  return `it has been pending for ${formatDuration(age)}, within its timeout of ${formatDuration(longest)}, so something may still be working on it`;
}

function markFailed(subject: Subject, latest: Latest, isOurs: boolean, context: RepairContext): Repair {
  const { address, name, namespace, timeout = 0 } = subject;
  return {
    kind: 'mark-failed',
    title: `Mark revision ${latest.release.version} of ${namespace}/${name} as failed, so that the next apply can upgrade it`,
    facts: [
      ...factsOf(subject, latest),
      ['timeout', `${formatDuration(timeout * SECOND)}, which has passed`],
    ],
    addresses: [address],
    async make(state) {
      if (!isOurs) await expectIdleWorkspaces(state, context);
      const { access, token } = await subject.logIn();
      if (!access || (await latestRevision(subject, false, context).then(versionOf)) !== versionOf(latest))
        throw new TfauthError('the release has changed meanwhile');
      const text = JSON.stringify(latest.object, undefined, 2);
      const backup = state.keep({
        name: `helm-${namespace}-${name}`,
        ending: '.json',
        text,
      });
      const reply = await withTimeout(CLUSTER_TIMEOUT, context.stopped, (signal) =>
        clusterPut(access, token, latest.path, markedFailed(latest, Date.now()), signal),
      );
      if (reply.outcome !== 'answered' || reply.status !== 200) throw new TfauthError(problemIn(reply));
      return [{ text: `The record as it was is in ${backup}.` }];
    },
  };
}

function importRelease(
  subject: Subject,
  latest: Latest,
  after: Repair | undefined,
  context: RepairContext,
): Repair {
  const { address, name, namespace } = subject;
  return {
    kind: 'import',
    title: `Import ${namespace}/${name}, which is in the cluster and not in the state`,
    facts: [
      ...factsOf(subject, latest),
      ['chart', `${subject.chart}, as in the configuration`],
      ['owner', 'no other shows in the cluster, or in a state that tfauth can see'],
    ],
    addresses: [address],
    after,
    async make(state) {
      await expectIdleWorkspaces(state, context);
      const now = await latestRevision(subject, false, context);
      // The repair before this one has rewritten the record, but it must still be the same one.
      const isSame = after ? uidOf(now) === uidOf(latest) : versionOf(now) === versionOf(latest);
      if (!isSame) throw new TfauthError('the release has changed meanwhile');
      await state.import(address, `${namespace}/${name}`);
      return [];
    },
  };
}

function factsOf({ address, inspection }: Subject, { release, age }: Latest): Fact[] {
  return [
    ['resource', address],
    ['cluster', inspection.access?.host ?? ''],
    ['release', `${release.info.status}, revision ${release.version}, ${formatDuration(age)} old`],
  ];
}

function uidOf(latest: Latest | string | undefined): unknown {
  return typeof latest === 'object' ? latest.object.metadata.uid : undefined;
}

function versionOf(latest: Latest | string | undefined): string | undefined {
  return typeof latest === 'object' ? `${latest.path} ${latest.object.metadata.resourceVersion}` : undefined;
}

/**
 * Returns undefined if the release is not installed, and the reason if it cannot be read. A record holds the
 * release's values, so with `onlyIfPending` a healthy one is not fetched.
 */
async function latestRevision(
  { name, namespace, logIn }: Subject,
  onlyIfPending: boolean,
  { stopped }: RepairContext,
): Promise<Latest | string | undefined> {
  const login = await logIn();
  const ask = <Reply>(work: (signal: AbortSignal) => Promise<Reply>) =>
    withTimeout(CLUSTER_TIMEOUT, stopped, work);
  for (const kind of ['secrets', 'configmaps'] as const) {
    const records = await ask((signal) => listRecords(login, kind, namespace, [name], signal));
    if (!Array.isArray(records)) return problemIn(records);
    const last = records.sort((a, b) => a.number - b.number).at(-1);
    if (!last || !login.access) continue;
    if (last.status === 'uninstalled' || (onlyIfPending && !last.status.startsWith('pending-')))
      return undefined;
    const { access, token } = login;
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/${kind}/sh.helm.release.v1.${name}.v${last.number}`;
    const reply = await ask((signal) => clusterGet(access, token, path, signal));
    if (reply.outcome !== 'answered' || reply.status !== 200) return problemIn(reply);
    const record = decodeRecord(reply.body);
    if (!record) return 'its record is not in the format of Helm 3 or 4';
    return { ...record, path, age: Date.now() - (reply.clockSkew ?? 0) - writtenAt(record) };
  }
  return undefined;
}

function problemIn(reply: ClusterReply): string {
  if (reply.outcome !== 'answered') return `the cluster does not answer: ${reply.detail}`;
  return `the cluster answers ${reply.status}${isRecord(reply.body) && reply.body.message ? `: ${reply.body.message}` : ''}`;
}
