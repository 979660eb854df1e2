import { clusterUrl } from '../base/http/url.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { NEVER_REPEATED, WHICH_CALL } from './advice/programs.ts';
import type { AdviceValues } from './advice-values.ts';
import { type Cause, classify, isMissingCluster, tellsOfEndedLogin } from './causes.ts';
import { type Conclusion, commonFacts, descriptionOf } from './conclusions/conclusion.ts';
import { concludeFromError, concludeWithoutError, fromTextAlone } from './conclusions/index.ts';
import { brokenRelease } from './conclusions/release.ts';
import { loginEnded } from './conclusions/unauthorized.ts';
import { wrongPlace } from './conclusions/wrong-place.ts';
import { isGone } from './evidence/absence.ts';
import type { EndedLogin, Evidence, ReleaseEvidence } from './evidence/types.ts';
import { combine, type Finding, findingsFor, unique, valuesOf, withKnown } from './findings.ts';

export { combine };

/** One error, with what is established about the provider blocks, or calls of kubectl or helm, that it can have come through. */
export interface Case {
  readonly error: Diagnostic;
  readonly suspects: readonly Evidence[];
  readonly release?: ReleaseEvidence | undefined;
  /** The login of the error's cloud provider or backend, if that has ended. */
  readonly endedLogin?: EndedLogin | undefined;
  /** tfauth ended the provider for want of a good token, so the error's words mean nothing. */
  readonly wasKilled?: boolean | undefined;
}

/** One finding for each cause that the evidence tells apart. Errors without evidence keep their general advice. */
export function diagnose(cases: readonly Case[], given: Partial<AdviceValues>): Finding[] {
  const hasLoginEnded = cases.some(
    ({ error, suspects, endedLogin }) =>
      endedLogin || tellsOfEndedLogin(error) || suspects.some((each) => each.endedLogin),
  );
  const known = { ...given, hasLoginEnded };
  const findings = cases.flatMap((each): Finding[] => {
    const { error, endedLogin } = each;
    const conclusions = endedLogin
      ? [loginEnded(endedLogin, valuesOf(error, known))]
      : conclusionsFor(each, known);
    // An error about the state keeps its own advice beside the ended login's.
    const isOwn = ({ cause }: Finding) => conclusions.length === 0 || cause.startsWith('state-');
    return [
      ...findingsFor([error], () => known).filter(isOwn),
      ...conclusions.map((conclusion) => ({
        ...conclusion,
        diagnostics: [error],
        addresses: unique([error.address]),
      })),
    ];
  });
  return combine(findings);
}

/** What is wrong with a block and its releases, with no error to go by. */
export function diagnoseWithoutError(
  evidence: Evidence,
  releases: readonly ReleaseEvidence[],
  known: Partial<AdviceValues>,
): Finding[] {
  const values = withEvidence({ ...known, text: '' }, evidence);
  return [
    concludeWithoutError(evidence, values),
    ...releases.map((release) => brokenRelease(release, evidence, values)),
  ]
    .filter((conclusion) => conclusion !== undefined)
    .map((conclusion) => ({ ...withCommonFacts(conclusion, evidence), diagnostics: [], addresses: [] }));
}

function conclusionsFor(
  { error, suspects, release, wasKilled }: Case,
  known: Partial<AdviceValues>,
): Conclusion[] {
  const isLookup = isMissingCluster(error);
  const cause: Cause = wasKilled
    ? 'kubernetes-unauthorized'
    : isLookup
      ? 'cluster-unconfigured'
      : classify(error);
  const fromError = valuesOf(error, { ...known, release: release?.name, namespace: release?.namespace });
  if (fromError.quotedCause) return conclusionsForProgram(fromError.quotedCause, suspects, fromError);
  // Where the cluster accepts every block now, those whose tokens have expired are at fault.
  const isAnyRefused = suspects.some(({ probe }) => probe?.outcome !== 'accepted');
  const isSuspect = (evidence: Evidence) =>
    isLookup
      ? (isGone(evidence) && Boolean(evidence.objects?.length)) || wrongPlace(evidence, cause, true)
      : suspects.length === 1 ||
        (isAnyRefused ? evidence.probe?.outcome !== 'accepted' : evidence.token?.isExpired);
  // Evidence about another host than the error names would mislead.
  const isAtHost = ({ host }: Evidence) =>
    !fromError.host || !host || clusterUrl(host)?.host === clusterUrl(fromError.host)?.host;
  return suspects
    .filter((evidence) => isSuspect(evidence) && (isLookup || isAtHost(evidence)))
    .flatMap((evidence) => {
      const values = withEvidence(fromError, evidence);
      const conclusion =
        concludeFromError(cause, evidence, values, release) ??
        (suspects.length === 1 ? fromTextAlone(cause, values) : undefined);
      return conclusion
        ? [withCommonFacts(conclusion, { ...evidence, host: evidence.host ?? fromError.host })]
        : [];
    });
}

/** Little ties a call to the provisioner that made it, so a call is blamed only if it shows the same fault. */
function conclusionsForProgram(
  cause: Cause,
  calls: readonly Evidence[],
  fromError: AdviceValues,
): Conclusion[] {
  const showsFault = ({ probe, loginProblem }: Evidence) =>
    cause === 'kubernetes-forbidden'
      ? probe?.outcome === 'accepted' && probe.username === fromError.user
      : probe?.outcome === 'refused' || loginProblem !== undefined;
  // The token of a call that went well expires too, so that counts only if no call shows more.
  const hasExpired = ({ token }: Evidence) => cause !== 'kubernetes-forbidden' && token?.isExpired;
  const blamed = calls.filter(calls.some(showsFault) ? showsFault : hasExpired);
  const isInDoubt = new Set(blamed.map(({ host, principal }) => `${host} ${principal}`)).size > 1;
  return blamed.flatMap((evidence) => {
    const conclusion = concludeFromError(cause, evidence, withEvidence(fromError, evidence));
    if (!conclusion) return [];
    const { headline, steps } = conclusion;
    const ofProgram: Conclusion = {
      ...conclusion,
      // A script that repeats a run for `kubernetes-unauthorized` must not repeat a provisioner.
      cause: 'other',
      headline: `A program was refused: ${headline.replace(/^./, (first) => first.toLowerCase())}`,
      steps: [...(isInDoubt ? [WHICH_CALL] : []), ...steps, NEVER_REPEATED],
    };
    return [
      withCommonFacts(conclusion.cause === 'cloud-credentials-expired' ? conclusion : ofProgram, evidence),
    ];
  });
}

function withEvidence(values: AdviceValues, evidence: Evidence): AdviceValues {
  const { host, principal, cloud, cloudInfo } = evidence;
  const description = descriptionOf(evidence);
  return withKnown(values, {
    host,
    principal,
    cloud: cloud ?? cloudInfo?.cloud,
    cluster: description?.name ?? cloudInfo?.name,
    clusterId: description?.id,
    entra: description?.entra,
    region: cloudInfo?.region,
    wholeArn: cloudInfo?.entry ?? cloudInfo?.roleArn,
    isInAwsAuth: cloudInfo?.entry === null && cloudInfo.authenticationMode !== 'API',
  });
}

function withCommonFacts(conclusion: Conclusion, evidence: Evidence): Conclusion {
  return { ...conclusion, facts: [...commonFacts(evidence), ...conclusion.facts] };
}
