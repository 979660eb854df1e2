import { SECOND } from '../../base/duration.ts';
import { CLOUD_TIMEOUT, CLUSTER_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { clusterGet, isSameHost, type ProbeResult, probeCluster } from '../../kubernetes/api.ts';
import type { Protection } from '../../live/protection/decide.ts';
import { isInRepeatedModule, tokenOrigins } from '../../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { describeBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { isOn } from '../../terraform/command-line/arguments.ts';
import { addressOf } from '../../terraform/config/trace.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import type { Cause } from '../causes.ts';
import { isAbsent } from './absence.ts';
import { lookUp, whoIs } from './cloud.ts';
import { type CloudTarget, cloudTargetOf, hostOrigins } from './cloud-target.ts';
import type { EvidenceContext } from './context.ts';
import { type ClusterLogin, logIn } from './credential.ts';
import { blockOf } from './owners.ts';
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
  const { block, access, exec, gap } = inspection;
  const { query, protections } = context;
  const protection = protections.find((each) => each.block === block);
  const login = await logIn(inspection, protection?.kind === 'live', context);
  const [probe, principal] = await Promise.all([probeWith(login, context), principalOf(login, context)]);
  let evidence: Evidence = {
    provider: describeBlock(block),
    at: Date.now(),
    host: access?.host,
    ca: access?.route.ca,
    gap,
    cloud: cloudOf(login.token)?.name,
    principal,
    token: tokenUsed(inspection, context),
    unprotected: protection?.kind === 'retry' || protection?.kind === 'none' ? protection.reason : undefined,
    credential: login.credential,
    probe,
    loginProblem: login.problem,
    plugin: exec?.command,
  };

  const isAccepted = probe?.outcome === 'accepted';
  const hasOwnSigner = exec !== undefined && evidence.cloud === 'eks';
  const needsCloud =
    !isAccepted || hasOwnSigner || suspected.some((cause) => /forbidden|aws-auth-missing/.test(cause));
  const target = needsCloud ? await cloudTargetOf(block, login, query) : undefined;
  const [cloudInfo, otherSigner, hasAwsAuth, upcoming] = await Promise.all([
    target && lookUp(target, login, principal, context),
    target && hasOwnSigner ? otherSignerOf(target, login, principal, context) : undefined,
    isAccepted && suspected.includes('aws-auth-missing') ? exists(AWS_AUTH, login, context) : undefined,
    suspected.length === 0 || suspected.includes('cluster-unconfigured')
      ? upcomingOf(inspection, query)
      : undefined,
  ]);
  evidence = { ...evidence, cloudInfo, otherSigner, hasAwsAuth, upcoming };
  if (isAbsent(evidence)) evidence = { ...evidence, objects: await objectsIn(inspection, context) };
  return { evidence, login };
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

async function principalOf(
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
  return { age: Date.now() - issuedAt, isExpired: validUntil !== undefined && validUntil <= Date.now() };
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

async function upcomingOf({ block }: Inspection, query: TerraformQuery): Promise<Evidence['upcoming']> {
  const { configuration } = query.context;
  const [origin] = hostOrigins(block, configuration).filter(({ mode }) => mode === 'resource');
  if (!origin || isInRepeatedModule(origin, configuration)) return undefined;
  const action = await query.plannedAction(addressOf(origin));
  return action && { address: addressOf(origin), action };
}

/** The resources in state that belong to this block, or to any other with the same cluster. */
async function objectsIn(subject: Inspection, context: ExamineContext): Promise<string[] | undefined> {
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
  return state
    ?.filter(({ mode, provider }) => {
      const owner = mode === 'managed' && blockOf(provider, blocks, query.context.configuration);
      return owner && (owner === subject.block || sharing.includes(owner));
    })
    .map(({ address }) => address);
}

function isWrittenAlike(a: KubernetesBlock, b: KubernetesBlock): boolean {
  const [first, second] = [a, b].map(
    (block) => block.dialect && connectionOf(block, block.dialect).get('host')?.text,
  );
  return a.module === b.module && first !== undefined && first === second;
}
