import { SECOND } from '../../base/duration.ts';
import { CLOUD_TIMEOUT, CLUSTER_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { AKS_AUDIENCE } from '../../clouds/aks/token.ts';
import { jwtClaims } from '../../clouds/jwt.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { clusterGet, isSameHost, type ProbeResult, probeCluster } from '../../kubernetes/api.ts';
import type { ServedToken } from '../../live/broker/original-token.ts';
import type { ToolCall } from '../../live/broker/session.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { tokenOrigins } from '../../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { describeBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { isOn } from '../../terraform/command-line/arguments.ts';
import { withoutKeys } from '../../terraform/state/index.ts';
import { type Cause, isMissingCluster } from '../causes.ts';
import { isAbsent } from './absence.ts';
import { missingGrantsOf } from './checks/grants.ts';
import { lackOf, pendingChangesOf } from './checks/host.ts';
import { endedLoginBehind } from './checks/login.ts';
import { namespacesWithoutRights } from './checks/rights.ts';
import { isMadeIn, whyHostMayVary } from './checks/whereabouts.ts';
import { lookUp, whoIs } from './cloud.ts';
import { type CloudTarget, cloudTargetOf } from './cloud-target.ts';
import type { EvidenceContext } from './context.ts';
import { type ClusterLogin, logIn, type Subject } from './credential.ts';
import { blockOf, dataSourcesOf, sourceOfBlock } from './owners.ts';
import type { Inspection } from './provider.ts';
import { inspectBlocks } from './provider.ts';
import type { Evidence } from './types.ts';

export interface ExamineContext extends EvidenceContext {
  /** Every block of the configuration. */
  readonly protections: readonly Protection[];
  readonly startedAt: number;
}

const AWS_AUTH = '/api/v1/namespaces/kube-system/configmaps/aws-auth';

/** Asks the cluster and its cloud what the suspected causes call for. `doctor` passes no causes. */
export async function examine(
  inspection: Inspection,
  suspected: readonly Cause[],
  context: ExamineContext,
): Promise<{ evidence: Evidence; login: ClusterLogin }> {
  const { block, exec } = inspection;
  const { query, protections } = context;
  const { configuration } = query.context;
  const blocks = protections.map((each) => each.block);
  const protection = protections.find((each) => each.block === block);
  const wasMissed = query.errors.some(
    (error) =>
      isMissingCluster(error) &&
      dataSourcesOf([block], configuration).includes(withoutKeys(error.address ?? '')),
  );
  const login = await logIn(inspection, protection?.kind === 'live', context);
  let evidence: Evidence = {
    ...(await examineLogin(inspection, login, context)),
    provider: describeBlock(block),
    implicit: block.isImplicit && implicitOf(block, blocks),
    token: tokenUsed(inspection, context),
    unprotected: protection?.kind === 'retry' || protection?.kind === 'none' ? protection.reason : undefined,
    lack: lackOf(inspection, blocks, configuration),
  };

  const { principal } = evidence;
  const isAccepted = evidence.probe?.outcome === 'accepted';
  const isDoctor = suspected.length === 0;
  const withoutRightsIn =
    isDoctor && isAccepted ? await namespacesWithoutRights(block, login, blocks, query) : undefined;
  const hasOwnSigner = exec !== undefined && evidence.cloud === 'eks';
  const needsCloud =
    !isAccepted ||
    hasOwnSigner ||
    wasMissed ||
    withoutRightsIn ||
    suspected.some((cause) => /forbidden|unreachable|unconfigured|aws-auth-missing/.test(cause));
  const target = needsCloud ? await cloudTargetOf(block, login, query, context.otherStates) : undefined;
  const [cloudInfo, otherSigner, hasAwsAuth, pending] = await Promise.all([
    target && lookUp(target, login, principal, context),
    target && hasOwnSigner ? otherSignerOf(target, login, principal, context) : undefined,
    isAccepted && suspected.includes('aws-auth-missing') ? exists(AWS_AUTH, login, context) : undefined,
    isDoctor || suspected.includes('cluster-unconfigured')
      ? pendingChangesOf(block, evidence.host, query)
      : undefined,
  ]);
  // An entry that exists and does not work is a fault of its own.
  const lacksAccess =
    (evidence.probe?.outcome === 'refused' && !evidence.endedLogin && !cloudInfo?.entry) ||
    withoutRightsIn ||
    suspected.includes('kubernetes-forbidden');
  evidence = {
    ...evidence,
    withoutRightsIn,
    cloudInfo,
    recordedId: target?.isProvider && target.recordAddresses?.length ? target.recordedId : undefined,
    wasMissed,
    missingGrants:
      lacksAccess && principal ? await missingGrantsOf(principal, cloudInfo?.name, query) : undefined,
    otherSigner,
    hasAwsAuth,
    ...pending,
  };
  if (isAbsent(evidence)) evidence = { ...evidence, ...(await objectsIn(inspection, cloudInfo, context)) };
  return { evidence, login };
}

/** Asks the cluster and its cloud about the credential of a kubectl or helm that a provisioner ran. */
export async function examineCall(call: ToolCall, context: EvidenceContext): Promise<Evidence> {
  const { program, command, access, token, exec, session, env, cwd } = call;
  const subject = { access, token, exec: token ? undefined : exec, session, env, cwd, wasReported: true };
  const login = await logIn(subject, true, context);
  const evidence = await examineLogin(subject, login, context);
  const used = session?.served ?? session?.renewal.original;
  return {
    ...evidence,
    provider: `${program} ${command}`.trim(),
    isCall: true,
    token: used && ageOf(used),
    cloudInfo:
      login.target &&
      (await lookUp({ ...login.target, isProvider: false }, login, evidence.principal, context)),
  };
}

/** What the cluster, and then the cloud, make of a credential. */
async function examineLogin({ access, exec, gap }: Subject, login: ClusterLogin, context: EvidenceContext) {
  const [probe, principal] = await Promise.all([probeWith(login, context), principalOf(login, context)]);
  const isInDoubt = probe?.outcome === 'refused' || login.problem !== undefined;
  return {
    at: Date.now(),
    host: access?.host,
    ca: access?.route.ca,
    gap,
    cloud: cloudOf(login.token)?.name,
    principal,
    credential: login.credential,
    probe,
    loginProblem: login.problem,
    endedLogin: isInDoubt ? await endedLoginBehind(login, context) : undefined,
    wrongAudience: wrongAudienceOf(login.token),
    plugin: exec?.command,
  } satisfies Partial<Evidence>;
}

/** The audience of a token that Entra ID issued for something else than AKS. */
export function wrongAudienceOf(token: string | undefined): string | undefined {
  const { aud, tid } = jwtClaims(token ?? '');
  return typeof tid === 'string' && typeof aud === 'string' && aud !== AKS_AUDIENCE ? aud : undefined;
}

function implicitOf(block: KubernetesBlock, blocks: readonly KubernetesBlock[]): Evidence['implicit'] {
  const source = sourceOfBlock(block);
  const namesakes = blocks.filter(({ type, isImplicit }) => type === block.type && !isImplicit);
  return { source, namesake: namesakes.map(sourceOfBlock).find((other) => other !== source) };
}

async function probeWith(
  { access, token, credential }: ClusterLogin,
  { stopped }: EvidenceContext,
): Promise<ProbeResult | undefined> {
  if (!access) return undefined;
  const result = await withTimeout(CLUSTER_TIMEOUT, stopped, (signal) => probeCluster(access, token, signal));
  // Without the block's credential, the answer shows only that the cluster is there.
  return credential || result.outcome === 'unreachable'
    ? result
    : { outcome: 'unknown', detail: 'it answers' };
}

export async function principalOf(
  { token, target }: ClusterLogin,
  { broker, stopped }: EvidenceContext,
): Promise<string | undefined> {
  if (!token || !target) return undefined;
  const tokenInfo = withTimeout(CLOUD_TIMEOUT, stopped, () => broker.minter.identify(token, target));
  return (await tokenInfo.catch(() => undefined))?.principal?.label;
}

/** The age of the run's token. Undefined if only an older one from the state is known, whose age would mislead. */
function tokenUsed({ block, token, session, wasReported }: Inspection, { query, startedAt }: ExamineContext) {
  const { configuration, plan, invocation } = query.context;
  const { issuedAt, validUntil } = (wasReported && session?.served) || session?.renewal.original || {};
  if (issuedAt === undefined || !(token || wasReported)) return undefined;
  const isReread =
    !plan &&
    isOn(invocation, 'refresh', true) &&
    tokenOrigins(block, configuration).some(({ mode }) => mode === 'data');
  if (isReread && !wasReported && issuedAt < startedAt - SECOND) return undefined;
  return ageOf({ issuedAt, validUntil });
}

function ageOf({ issuedAt, validUntil }: Omit<ServedToken, 'token'>): Evidence['token'] {
  const isExpired = validUntil !== undefined && validUntil <= Date.now();
  return issuedAt === undefined ? undefined : { age: Date.now() - issuedAt, isExpired };
}

async function otherSignerOf(
  target: CloudTarget,
  login: ClusterLogin,
  signer: string | undefined,
  context: EvidenceContext,
) {
  if (!target.isProvider || !signer) return undefined;
  const { token, principal } =
    (await withTimeout(CLOUD_TIMEOUT, context.stopped, () => whoIs(target, context)).catch(
      () => undefined,
    )) ?? {};
  if (!principal || principal === signer) return undefined;
  return { principal, isAccepted: (await probeWith({ ...login, token }, context))?.outcome === 'accepted' };
}

async function exists(
  path: string,
  { access, token }: ClusterLogin,
  { stopped }: EvidenceContext,
): Promise<boolean | undefined> {
  const reply =
    access &&
    (await withTimeout(CLUSTER_TIMEOUT, stopped, (signal) => clusterGet(access, token, path, signal)));
  return reply?.outcome === 'answered' && [200, 404].includes(reply.status)
    ? reply.status === 200
    : undefined;
}

/** The resources in state that belong to this block, or to any other with the same cluster. */
async function objectsIn(
  subject: Inspection,
  cloudInfo: Evidence['cloudInfo'],
  context: ExamineContext,
): Promise<Pick<Evidence, 'objects' | 'mayHaveMoved'>> {
  const { query, protections, startedAt } = context;
  const [state, inspections] = await Promise.all([
    query.state(),
    inspectBlocks(protections, context, startedAt),
  ]);
  const blocks = protections.map(({ block }) => block);
  const sharing = inspections
    .filter(({ block, access }) =>
      subject.access && access
        ? isSameHost(access.host, subject.access.host)
        : isWrittenAlike(block, subject.block),
    )
    .map(({ block }) => block);
  if (!state || !cloudInfo) return {};
  const { configuration } = query.context;
  const objects = state.filter(({ mode, provider }) => {
    const owner = mode === 'managed' && blockOf(provider, blocks, configuration);
    return owner && (owner === subject.block || sharing.includes(owner));
  });
  const otherHosts = inspections.flatMap(({ block, access }) =>
    access && !sharing.includes(block) ? access.host : [],
  );
  return {
    objects: objects.map(({ address }) => address),
    mayHaveMoved:
      whyHostMayVary(subject.block, configuration) !== undefined ||
      objects.some((object) => !isMadeIn(object, cloudInfo, state, otherHosts)),
  };
}

function isWrittenAlike(a: KubernetesBlock, b: KubernetesBlock): boolean {
  const [first, second] = [a, b].map(
    (block) => block.dialect && connectionOf(block, block.dialect).get('host')?.text,
  );
  return a.module === b.module && first !== undefined && first === second;
}
