import { applyClusterFirst } from '../advice/cluster.ts';
import { ADVICE } from '../advice/index.ts';
import type { AdviceValues } from '../advice-values.ts';
import type { Cause } from '../causes.ts';
import { isGone } from '../evidence/absence.ts';
import type { Evidence, ReleaseEvidence } from '../evidence/types.ts';
import { factsFrom } from '../findings.ts';
import { descriptionOf, known, type Verdict } from './conclusion.ts';
import { awsAuth, widenEntry } from './eks-access.ts';
import { gone, unanswered, upcoming } from './reachability.ts';
import { releaseVerdict, soundRelease } from './release.ts';
import { noLogin, refusal } from './unauthorized.ts';

/** What the evidence adds to an error whose words suggest this cause. Undefined when it settles nothing. */
export function verdictOn(
  cause: Cause,
  evidence: Evidence,
  adviceValues: AdviceValues,
  release?: ReleaseEvidence,
): Verdict | undefined {
  const { probe } = evidence;
  switch (cause) {
    case 'kubernetes-unauthorized':
      return refusal(evidence, adviceValues);
    case 'kubernetes-forbidden':
      return missingRight(evidence, adviceValues);
    case 'exec-plugin':
      return noLogin(evidence, adviceValues) ?? pluginRecovered(evidence, adviceValues);
    case 'cluster-unconfigured':
      if (isGone(evidence)) return gone(evidence, adviceValues, cause);
      return evidence.upcoming
        ? upcoming(evidence.upcoming, adviceValues)
        : stillThere(evidence, adviceValues);
    case 'cluster-unreachable':
      return (
        reachability(evidence, adviceValues) ??
        (probe && probe.outcome !== 'unknown' ? BACK_AGAIN : undefined)
      );
    case 'aws-auth-missing':
      return probe?.outcome === 'accepted' ? awsAuth(evidence) : verdictAhead(evidence, adviceValues);
    case 'helm-release-stuck':
    case 'helm-name-in-use':
      return (
        release &&
        (releaseVerdict(release, evidence, adviceValues) ??
          soundRelease(cause, release, evidence, adviceValues))
      );
    default:
      return undefined;
  }
}

/** What would go wrong with a block, before anything has. */
export function verdictAhead(evidence: Evidence, adviceValues: AdviceValues): Verdict | undefined {
  const { probe, token } = evidence;
  if (evidence.upcoming?.action === 'replaced') return upcoming(evidence.upcoming, adviceValues);
  if (probe?.outcome === 'anonymous') return byTextAlone('kubernetes-anonymous', adviceValues);
  const isRefused = probe?.outcome === 'refused' || (token?.isExpired && probe?.outcome !== 'accepted');
  return (
    reachability(evidence, adviceValues) ??
    (isRefused ? refusal(evidence, adviceValues) : noLogin(evidence, adviceValues))
  );
}

export function byTextAlone(cause: Cause, adviceValues: AdviceValues): Verdict {
  const { headline, steps } = ADVICE[cause];
  const facts = factsFrom([adviceValues]).filter(([label]) => label !== 'cluster' && label !== 'principal');
  return { cause, headline, facts, steps: steps(adviceValues) };
}

function reachability(evidence: Evidence, adviceValues: AdviceValues): Verdict | undefined {
  const { probe } = evidence;
  if (isGone(evidence)) return gone(evidence, adviceValues, 'cluster-unreachable');
  return probe?.outcome === 'unreachable' ? unanswered(evidence, probe, adviceValues) : undefined;
}

/** A cluster that exists has no objects to forget. */
function stillThere(evidence: Evidence, adviceValues: AdviceValues): Verdict | undefined {
  const answers = evidence.probe !== undefined && evidence.probe.outcome !== 'unreachable';
  if (!answers && !descriptionOf(evidence)) return undefined;
  return { ...byTextAlone('cluster-unconfigured', adviceValues), steps: [applyClusterFirst(adviceValues)] };
}

function pluginRecovered({ credential }: Evidence, adviceValues: AdviceValues): Verdict | undefined {
  if ((credential !== 'fresh' && credential !== 'exec') || !/failed with exit code/.test(adviceValues.text))
    return undefined;
  return {
    ...byTextAlone('exec-plugin', adviceValues),
    headline: 'The credential plugin failed, but a token can be made now',
    steps: [{ guess: true, text: 'The login or the network failed for a while. Run again.' }],
  };
}

function missingRight(evidence: Evidence, adviceValues: AdviceValues): Verdict {
  const plain = byTextAlone('kubernetes-forbidden', adviceValues);
  const groups = evidence.probe?.outcome === 'accepted' ? evidence.probe.groups : undefined;
  const facts = plain.facts.filter(([label, value]) => label !== 'user' || value !== evidence.principal);
  return {
    ...plain,
    facts: [
      ...facts,
      ...known([['groups', groups?.filter((group) => group !== 'system:authenticated').join(', ')]]),
    ],
    steps: [...plain.steps, ...widenEntry(evidence)],
  };
}

const BACK_AGAIN: Verdict = {
  cause: 'cluster-unreachable',
  headline: 'The cluster could not be reached, but answers now',
  facts: [],
  steps: [{ guess: true, text: 'It was starting or being upgraded, or the network dropped. Run again.' }],
};
