import { groupBy } from '../base/groups.ts';
import { clusterUrl } from '../base/http/url.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { ADVICE } from './advice/index.ts';
import { type AdviceValues, adviceValuesIn } from './advice-values.ts';
import { type Cause, classify, isMissingCluster } from './causes.ts';
import { type Conclusion, commonFacts, descriptionOf } from './conclusions/conclusion.ts';
import { concludeFromError, concludeWithoutError, fromTextAlone } from './conclusions/index.ts';
import { brokenRelease } from './conclusions/release.ts';
import { isGone } from './evidence/absence.ts';
import type { Evidence, ReleaseEvidence } from './evidence/types.ts';
import { type Finding, findingsFor, mergeSteps, unique, withKnown } from './findings.ts';

/** One error, with what is established about the provider blocks that it can have come through. */
export interface Case {
  readonly error: Diagnostic;
  readonly suspects: readonly Evidence[];
  readonly release?: ReleaseEvidence | undefined;
  /** tfauth ended the provider for want of a good token, so the error's words mean nothing. */
  readonly wasKilled?: boolean | undefined;
}

/** One finding for each cause that the evidence tells apart. Errors without evidence keep their general advice. */
export function diagnose(cases: readonly Case[], known: Partial<AdviceValues>): Finding[] {
  const findings = cases.flatMap((each): Finding[] => {
    const conclusions = conclusionsFor(each, known);
    if (conclusions.length === 0) return findingsFor([each.error], () => known);
    const addresses = unique([each.error.address]);
    return conclusions.map((conclusion) => ({ ...conclusion, diagnostics: [each.error], addresses }));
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

/** Joins the findings that say the same thing. */
export function combine(findings: readonly Finding[]): Finding[] {
  const causes = Object.keys(ADVICE);
  return [...groupBy(findings, ({ headline }) => headline).values()]
    .map((group) => {
      const facts = new Map(
        group.flatMap(({ facts }) => facts.map((fact) => [fact.join('\n'), fact] as const)),
      );
      return {
        ...group[0],
        diagnostics: [...new Set(group.flatMap(({ diagnostics }) => diagnostics))],
        addresses: unique(group.flatMap(({ addresses }) => addresses)),
        facts: [...facts.values()],
        steps: mergeSteps(group.flatMap(({ steps }) => steps)),
      };
    })
    .sort((a, b) => causes.indexOf(a.cause) - causes.indexOf(b.cause));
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
  const fromError = withKnown(adviceValuesIn(error), {
    ...known,
    release: release?.name,
    namespace: release?.namespace,
  });
  const isSuspect = (evidence: Evidence) =>
    isLookup
      ? isGone(evidence) && Boolean(evidence.objects?.length)
      : suspects.length === 1 || evidence.probe?.outcome !== 'accepted';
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

function withEvidence(values: AdviceValues, evidence: Evidence): AdviceValues {
  const { host, principal, cloudInfo } = evidence;
  return withKnown(values, {
    host,
    principal,
    cluster: descriptionOf(evidence)?.name ?? cloudInfo?.name,
  });
}

function withCommonFacts(conclusion: Conclusion, evidence: Evidence): Conclusion {
  return { ...conclusion, facts: [...commonFacts(evidence), ...conclusion.facts] };
}
