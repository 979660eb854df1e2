import { accessRemoved, grantRights } from '../advice/access.ts';
import { adviceFor, closerAdvice } from '../advice/index.ts';
import type { AdviceValues } from '../advice-values.ts';
import { type Cause, isClusterSource } from '../causes.ts';
import { isGone } from '../evidence/absence.ts';
import type { Evidence, ReleaseEvidence } from '../evidence/types.ts';
import { factsFrom, knownFacts } from '../findings.ts';
import { type Conclusion, descriptionOf } from './conclusion.ts';
import { awsAuth } from './eks-access.ts';
import { neverConfigured, notKnownYet, upcoming } from './no-host.ts';
import { gone, noAnswer, reachableNow } from './reachability.ts';
import { brokenRelease, healthyRelease } from './release.ts';
import { loginFailed, noCredential, unauthorized } from './unauthorized.ts';
import { wrongPlace } from './wrong-place.ts';

/** What the evidence adds to an error whose words suggest this cause. Undefined when it settles nothing. */
export function concludeFromError(
  cause: Cause,
  evidence: Evidence,
  values: AdviceValues,
  release?: ReleaseEvidence,
): Conclusion | undefined {
  const { probe } = evidence;
  switch (cause) {
    case 'kubernetes-unauthorized':
      return unauthorized(evidence, values);
    case 'kubernetes-anonymous':
      return noCredential(evidence, values);
    case 'kubernetes-forbidden':
      return missingRight(evidence, values);
    case 'exec-plugin':
      return loginFailed(evidence, values) ?? pluginRecovered(evidence, values);
    case 'cluster-unconfigured':
      return noHost(evidence, values);
    case 'cluster-unreachable':
      return (
        reachability(evidence, values) ??
        (probe && probe.outcome !== 'unknown' ? reachableNow(evidence) : undefined)
      );
    case 'aws-auth-missing':
      return probe?.outcome === 'accepted' ? awsAuth(evidence) : concludeWithoutError(evidence, values);
    case 'helm-release-stuck':
    case 'helm-name-in-use':
      return (
        release &&
        (brokenRelease(release, evidence, values) ?? healthyRelease(cause, release, evidence, values))
      );
    default:
      return undefined;
  }
}

/** What the evidence shows would go wrong with a block, when there is no error to explain. */
export function concludeWithoutError(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const { probe, token } = evidence;
  if (evidence.upcoming?.action === 'replaced') return upcoming(evidence.upcoming, values);
  const misplaced = isLost(evidence) && wrongPlace(evidence, 'cluster-unconfigured', true);
  if (misplaced) return misplaced;
  if (evidence.lack) return neverConfigured(evidence, values);
  if (probe?.outcome === 'anonymous') return noCredential(evidence, values);
  if (evidence.withoutRightsIn) return noRights(evidence, values);
  const isRefused = probe?.outcome === 'refused' || (token?.isExpired && probe?.outcome !== 'accepted');
  return (
    reachability(evidence, values) ??
    (isRefused ? unauthorized(evidence, values) : loginFailed(evidence, values))
  );
}

export function fromTextAlone(cause: Cause, values: AdviceValues): Conclusion {
  const { headline, steps } = adviceFor(cause, values);
  const facts = factsFrom(values).filter(([label]) => label !== 'cluster' && label !== 'principal');
  return { cause, headline, facts, steps: steps(values) };
}

function reachability(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const { probe } = evidence;
  if (isGone(evidence)) return gone(evidence, values, 'cluster-unreachable');
  return probe?.outcome === 'unreachable' ? noAnswer(evidence, probe, values) : undefined;
}

function noHost(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const cause = 'cluster-unconfigured';
  if (isGone(evidence)) return gone(evidence, values, cause);
  const wasMissed = isClusterSource(values.address ?? '') || isLost(evidence);
  const misplaced = wrongPlace(evidence, cause, wasMissed);
  if (misplaced) return misplaced;
  // The error itself names a file or a certificate that is at fault.
  if (closerAdvice(cause, values)) return undefined;
  if (evidence.upcoming) return upcoming(evidence.upcoming, values);
  const answers = evidence.probe !== undefined && evidence.probe.outcome !== 'unreachable';
  const exists = evidence.deferred || answers || descriptionOf(evidence) !== undefined;
  return neverConfigured(evidence, values) ?? (exists ? notKnownYet(evidence, values) : undefined);
}

/** Whether Terraform does not find the cluster: its data source fails, or a plan creates what state has. */
function isLost({ wasMissed, upcoming: change }: Evidence): boolean {
  return wasMissed === true || (change?.action === 'created' && change.isInState === true);
}

function pluginRecovered({ credential }: Evidence, values: AdviceValues): Conclusion | undefined {
  if ((credential !== 'fresh' && credential !== 'exec') || !/failed with exit code/.test(values.text))
    return undefined;
  return {
    ...fromTextAlone('exec-plugin', values),
    headline: 'The credential plugin failed, but a token can be made now',
    steps: [{ guess: true, text: 'The login or the network failed for a while. Run again.' }],
  };
}

function missingRight(evidence: Evidence, values: AdviceValues): Conclusion {
  const plain = fromTextAlone('kubernetes-forbidden', values);
  const groups = evidence.probe?.outcome === 'accepted' ? evidence.probe.groups : undefined;
  const facts = plain.facts.filter(([label, value]) => label !== 'user' || value !== evidence.principal);
  const removed = accessRemoved(values, 403, evidence.missingGrants);
  return {
    ...plain,
    ...(removed && { headline: removed.headline, steps: removed.steps(values) }),
    facts: [
      ...facts,
      ...knownFacts([['groups', groups?.filter((group) => group !== 'system:authenticated').join(', ')]]),
    ],
  };
}

function noRights(evidence: Evidence, values: AdviceValues): Conclusion {
  const { probe, principal, missingGrants, withoutRightsIn = [] } = evidence;
  const user = probe?.outcome === 'accepted' ? probe.username : undefined;
  return {
    cause: 'kubernetes-forbidden',
    headline: 'The identity is known, but has no rights',
    facts: knownFacts([
      ['user', user !== principal && user],
      ['rights', `none in the cluster as a whole, nor in ${withoutRightsIn.join(', ')}`],
    ]),
    steps: accessRemoved(values, 403, missingGrants)?.steps(values) ?? grantRights({ ...values, user }),
  };
}
