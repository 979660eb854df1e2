import { groupBy } from '../base/groups.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import type { Step } from './advice/commands.ts';
import { ADVICE } from './advice/index.ts';
import { type AdviceValues, adviceValuesIn } from './advice-values.ts';
import { type Cause, classify } from './causes.ts';

export type Fact = readonly [label: string, value: string];

/** All the errors with one cause, and the advice for them. */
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
  return allFindings(diagnostics, known).filter(
    ({ cause }) => cause !== 'other' && cause !== 'other-unauthorized',
  );
}

export function allFindings(
  diagnostics: readonly Diagnostic[],
  known?: KnownValues,
  causeOf = classify,
): Finding[] {
  const errors = diagnostics.filter(({ severity }) => severity === 'error');
  const byCause = groupBy(errors, causeOf);
  return (Object.keys(ADVICE) as Cause[]).flatMap((cause) => {
    const group = byCause.get(cause);
    return group ? [findingFor(cause, group, known)] : [];
  });
}

/** The caller names the cause, which need not be the one that the errors' words suggest. */
export function findingFor(cause: Cause, diagnostics: readonly Diagnostic[], known?: KnownValues): Finding {
  const values = diagnostics.map((diagnostic) => withKnown(adviceValuesIn(diagnostic), known?.(diagnostic)));
  const { headline, steps } = ADVICE[cause];
  const summaries = diagnostics.map(({ summary }) => summary);
  return {
    cause,
    diagnostics,
    addresses: unique(diagnostics.map(({ address }) => address)),
    headline,
    facts: cause.startsWith('other') ? labelled('error', summaries) : factsFrom(values),
    steps: mergeSteps(values.flatMap(steps)),
  };
}

export function withKnown(values: AdviceValues, known: Partial<AdviceValues> = {}): AdviceValues {
  return {
    ...values,
    ...Object.fromEntries(Object.entries(known).filter(([, value]) => value !== undefined)),
  };
}

export function factsFrom(all: readonly AdviceValues[]): Fact[] {
  const fact = (label: string, pick: (values: AdviceValues) => string | undefined) =>
    labelled(label, all.map(pick));
  return [
    ...fact('cluster', ({ cluster, host }) => cluster ?? host),
    ...fact('principal', ({ principal }) => principal),
    ...fact('user', ({ user }) => user),
    ...fact(
      'denied',
      ({ verb, resource, namespace }) => verb && `${verb} ${resource}${namespace ? ` in ${namespace}` : ''}`,
    ),
    ...fact('release', ({ release }) => release),
    ...fact('plugin', ({ plugin }) => plugin),
    ...fact('locked by', ({ lockHolder }) => lockHolder),
  ];
}

function labelled(label: string, values: readonly (string | undefined)[]): Fact[] {
  return unique(values).map((value) => [label, value]);
}

/** Joins the steps that have the same text, and keeps the commands of all of them. */
export function mergeSteps(steps: readonly Step[]): Step[] {
  return [...groupBy(steps, ({ text, snippet = '' }) => text + snippet).values()].map((group) => {
    const commands = unique(group.flatMap((step) => step.commands ?? []));
    return commands.length > 0 ? { ...group[0], commands } : group[0];
  });
}

export function unique(values: readonly (string | null | undefined)[]): string[] {
  return [...new Set(values)].filter((value) => typeof value === 'string');
}
