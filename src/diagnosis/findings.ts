import { groupBy } from '../base/groups.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import type { Step } from './advice/commands.ts';
import { ADVICE, adviceFor } from './advice/index.ts';
import { type AdviceValues, adviceValuesIn } from './advice-values.ts';
import { type Cause, classify, tellsOfEndedLogin } from './causes.ts';

export type Fact = readonly [label: string, value: string];

/** All the errors that have one cause and one headline, and the advice for them. */
export interface Finding {
  readonly cause: Cause;
  readonly diagnostics: readonly Diagnostic[];
  readonly addresses: readonly string[];
  readonly headline: string;
  /** Facts are established, never guessed. A label may repeat. */
  readonly facts: readonly Fact[];
  readonly steps: readonly Step[];
}

/** Names that the caller knows and the error's text may not. */
export type KnownValues = (diagnostic: Diagnostic) => Partial<AdviceValues>;

/** The findings worth adding to a failed run: none for failures that have nothing to do with a cluster. */
export function findingsFor(diagnostics: readonly Diagnostic[], known?: KnownValues): Finding[] {
  const general = [ADVICE.other.headline, ADVICE['other-unauthorized'].headline];
  return allFindings(diagnostics, known).filter(({ headline }) => !general.includes(headline));
}

/** An ended login gets a finding of its own even where it shows only within an error about the state. */
export function allFindings(
  diagnostics: readonly Diagnostic[],
  known?: KnownValues,
  causeOf = classify,
): Finding[] {
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  const findings = errors.flatMap((error) => {
    const causes = new Set<Cause>([causeOf(error)]);
    if (tellsOfEndedLogin(error)) causes.add('cloud-credentials-expired');
    return [...causes].map((cause) => findingFor(cause, [error], known));
  });
  return combine(findings);
}

/** The caller names the cause, which need not be the one that the errors' words suggest. */
export function findingFor(cause: Cause, diagnostics: readonly [Diagnostic], known?: KnownValues): Finding {
  const [error] = diagnostics;
  const values = valuesOf(error, known?.(error));
  const { headline, steps } = adviceFor(cause, values);
  const isGeneral = cause.startsWith('other') && headline === ADVICE[cause].headline;
  return {
    cause,
    diagnostics,
    addresses: unique([error.address]),
    headline,
    facts: isGeneral ? [['error', error.summary]] : factsFrom(values),
    steps: steps(values),
  };
}

/** Joins the findings that say the same thing, and puts them in the order of their causes. */
export function combine(findings: readonly Finding[]): Finding[] {
  const causes = Object.keys(ADVICE);
  return [...groupBy(findings, keyOf).values()]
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

/** Each program has a login of its own, so one block for two of them would not say who was refused where. */
function keyOf({ cause, headline, facts }: Finding): string {
  const isOfProgram = facts.some(([label]) => label === 'program');
  const logins = isOfProgram ? facts.filter(([label]) => /^(?:cluster|principal|user)$/.test(label)) : [];
  return [cause, headline, ...logins].join('\n');
}

/** What the error says, and what the caller knows. The error's own cloud beats that of the run as a whole. */
export function valuesOf(error: Diagnostic, known: Partial<AdviceValues> = {}): AdviceValues {
  const own = adviceValuesIn(error);
  return withKnown(own, { ...known, cloud: own.cloud ?? known.cloud });
}

export function withKnown(values: AdviceValues, known: Partial<AdviceValues> = {}): AdviceValues {
  return {
    ...values,
    ...Object.fromEntries(Object.entries(known).filter(([, value]) => value !== undefined)),
  };
}

export function factsFrom(values: AdviceValues): Fact[] {
  const { cluster, host, principal, user, verb, resource, namespace, release, plugin, lockHolder } = values;
  return knownFacts([
    ['cluster', cluster ?? host],
    ['principal', principal],
    ['user', user],
    ['denied', verb && `${verb} ${resource}${namespace ? ` in ${namespace}` : ''}`],
    ['release', release],
    ['plugin', plugin],
    ['locked by', lockHolder],
  ]);
}

export function knownFacts(
  facts: readonly (readonly [string, string | 0 | false | null | undefined])[],
): Fact[] {
  return facts.flatMap(([label, value]) => (value ? [[label, value] as const] : []));
}

/** Joins the steps that have the same text, and keeps the commands of all of them. */
function mergeSteps(steps: readonly Step[]): Step[] {
  return [...groupBy(steps, ({ text, snippet = '' }) => text + snippet).values()].map((group) => {
    const commands = unique(group.flatMap((step) => step.commands ?? []));
    return commands.length > 0 ? { ...group[0], commands } : group[0];
  });
}

export function unique(values: readonly (string | null | undefined)[]): string[] {
  return [...new Set(values)].filter((value) => typeof value === 'string');
}
