import { applyClusterFirst } from '../advice/cluster.ts';
import { ADVICE } from '../advice/index.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Cause } from '../causes.ts';
import { isGone } from '../evidence/absence.ts';
import type { Evidence, ReleaseEvidence } from '../evidence/types.ts';
import { factsFrom } from '../findings.ts';
import { type Conclusion, descriptionOf, knownFacts } from './conclusion.ts';
import { attachPolicy, awsAuth } from './eks-access.ts';
import { gone, noAnswer, upcoming } from './reachability.ts';
import { brokenRelease, healthyRelease } from './release.ts';
import { loginFailed, unauthorized } from './unauthorized.ts';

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
    case 'kubernetes-forbidden':
      return missingRight(evidence, values);
    case 'exec-plugin':
      return loginFailed(evidence, values) ?? pluginRecovered(evidence, values);
    case 'cluster-unconfigured':
      if (isGone(evidence)) return gone(evidence, values, cause);
      return evidence.upcoming ? upcoming(evidence.upcoming, values) : clusterExists(evidence, values);
    case 'cluster-unreachable':
      return (
        reachability(evidence, values) ?? (probe && probe.outcome !== 'unknown' ? REACHABLE_NOW : undefined)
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
  if (probe?.outcome === 'anonymous') return fromTextAlone('kubernetes-anonymous', values);
  const isRefused = probe?.outcome === 'refused' || (token?.isExpired && probe?.outcome !== 'accepted');
  return (
    reachability(evidence, values) ??
    (isRefused ? unauthorized(evidence, values) : loginFailed(evidence, values))
  );
}

export function fromTextAlone(cause: Cause, values: AdviceValues): Conclusion {
  const { headline, steps } = ADVICE[cause];
  const facts = factsFrom([values]).filter(([label]) => label !== 'cluster' && label !== 'principal');
  return { cause, headline, facts, steps: steps(values) };
}

function reachability(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const { probe } = evidence;
  if (isGone(evidence)) return gone(evidence, values, 'cluster-unreachable');
  return probe?.outcome === 'unreachable' ? noAnswer(evidence, probe, values) : undefined;
}

/** Advises no `state rm` for a cluster that is known to exist. */
function clusterExists(evidence: Evidence, values: AdviceValues): Conclusion | undefined {
  const answers = evidence.probe !== undefined && evidence.probe.outcome !== 'unreachable';
  if (!answers && !descriptionOf(evidence)) return undefined;
  return { ...fromTextAlone('cluster-unconfigured', values), steps: [applyClusterFirst(values)] };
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
  return {
    ...plain,
    facts: [
      ...facts,
      ...knownFacts([['groups', groups?.filter((group) => group !== 'system:authenticated').join(', ')]]),
    ],
    steps: [...plain.steps, ...attachPolicy(evidence)],
  };
}

const REACHABLE_NOW: Conclusion = {
  cause: 'cluster-unreachable',
  headline: 'The cluster could not be reached, but answers now',
  facts: [],
  steps: [{ guess: true, text: 'It was starting or being upgraded, or the network dropped. Run again.' }],
};
