import { groupBy } from '../base/groups.ts';
import { clusterUrl } from '../kubernetes/api.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { ADVICE } from './advice/index.ts';
import { type AdviceValues, adviceValuesIn } from './advice-values.ts';
import { type Cause, classify, isMissingCluster } from './causes.ts';
import { commonFacts, descriptionOf, type Verdict } from './conclusions/conclusion.ts';
import { byTextAlone, verdictAhead, verdictOn } from './conclusions/index.ts';
import { releaseVerdict } from './conclusions/release.ts';
import { isGone } from './evidence/absence.ts';
import type { Evidence, ReleaseEvidence } from './evidence/types.ts';
import { type Finding, findingsFor, merge, unique, withKnown } from './findings.ts';

/** One error, with what is established about the provider blocks that it can have come through. */
export interface Case {
  readonly error: Diagnostic;
  readonly suspects: readonly Evidence[];
  readonly release?: ReleaseEvidence | undefined;
  /** tfauth ended the provider for want of a good token, so the error's words mean nothing. */
  readonly wasKilled?: boolean | undefined;
}

/** One finding for each cause that the evidence tells apart. Errors without any keep their general advice. */
export function diagnose(cases: readonly Case[], known: Partial<AdviceValues>): Finding[] {
  const findings = cases.flatMap((each): Finding[] => {
    const verdicts = verdictsOn(each, known);
    if (verdicts.length === 0) return findingsFor([each.error], () => known);
    const addresses = unique([each.error.address]);
    return verdicts.map((verdict) => ({ ...verdict, diagnostics: [each.error], addresses }));
  });
  return combine(findings);
}

/** What is wrong with a block and its releases, with no error to go by. */
export function diagnoseWithoutError(
  evidence: Evidence,
  releases: readonly ReleaseEvidence[],
  known: Partial<AdviceValues>,
): Finding[] {
  const adviceValues = withEvidence({ ...known, text: '' }, evidence);
  return [
    verdictAhead(evidence, adviceValues),
    ...releases.map((release) => releaseVerdict(release, evidence, adviceValues)),
  ]
    .filter((verdict) => verdict !== undefined)
    .map((verdict) => ({ ...complete(verdict, evidence), diagnostics: [], addresses: [] }));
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
        steps: merge(group.flatMap(({ steps }) => steps)),
      };
    })
    .sort((a, b) => causes.indexOf(a.cause) - causes.indexOf(b.cause));
}

function verdictsOn({ error, suspects, release, wasKilled }: Case, known: Partial<AdviceValues>): Verdict[] {
  const isLookup = isMissingCluster(error);
  const cause: Cause = wasKilled
    ? 'kubernetes-unauthorized'
    : isLookup
      ? 'cluster-unconfigured'
      : classify(error);
  const told = withKnown(adviceValuesIn(error), {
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
    !told.host || !host || clusterUrl(host)?.host === clusterUrl(told.host)?.host;
  return suspects
    .filter((evidence) => isSuspect(evidence) && (isLookup || isAtHost(evidence)))
    .flatMap((evidence) => {
      const adviceValues = withEvidence(told, evidence);
      const verdict =
        verdictOn(cause, evidence, adviceValues, release) ??
        (suspects.length === 1 ? byTextAlone(cause, adviceValues) : undefined);
      return verdict ? [complete(verdict, { ...evidence, host: evidence.host ?? told.host })] : [];
    });
}

function withEvidence(adviceValues: AdviceValues, evidence: Evidence): AdviceValues {
  const { host, principal, cloudInfo } = evidence;
  return withKnown(adviceValues, {
    host,
    principal,
    cluster: descriptionOf(evidence)?.name ?? cloudInfo?.name,
  });
}

function complete(verdict: Verdict, evidence: Evidence): Verdict {
  return { ...verdict, facts: [...commonFacts(evidence), ...verdict.facts] };
}
