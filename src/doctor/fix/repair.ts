import type { Step } from '../../diagnosis/advice/commands.ts';
import type { AdviceValues } from '../../diagnosis/advice-values.ts';
import type { ExamineContext } from '../../diagnosis/evidence/collect.ts';
import type { Fact } from '../../diagnosis/findings.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import type { RepairedState } from './state.ts';

/** One change that `doctor --fix` offers. */
export interface Repair {
  readonly kind: 'forget' | 'import' | 'mark-failed';
  readonly title: string;
  /** The evidence, and all that the repair touches. */
  readonly facts: readonly Fact[];
  readonly addresses: readonly string[];
  /** The blocks that have nothing left in their cluster afterwards, so that its absence is no longer a fault. */
  readonly emptied?: readonly KubernetesBlock[];
  /** A repair that must have been made first. */
  readonly after?: Repair | undefined;
  /** Checks the evidence again, as the question may have waited for long. Returns what the user should know next. */
  make(state: RepairedState): Promise<readonly Step[]>;
}

/** A Helm release that a unit configures, whether or not that unit can repair it. */
export interface Claim {
  readonly host: string | undefined;
  /** `namespace/name`. Undefined when the unit's releases cannot be listed, so that any may be among them. */
  readonly release?: string;
  /** When the cluster's record says that it was first installed. */
  readonly installedAt?: string | undefined;
}

export interface Survey {
  readonly repairs: readonly Repair[];
  /** What looks like a case for a repair and is left alone, each with the reason. */
  readonly leftAlone: readonly string[];
  readonly claims?: readonly Claim[];
}

export interface OtherUnit {
  readonly objects: readonly StateObject[];
  readonly claims: readonly Claim[];
}

export interface RepairContext extends ExamineContext {
  /** Every object in the state, the deposed ones included. */
  readonly objects: readonly StateObject[];
  /** The stack's other units, by path. Undefined stands for one that cannot be read. */
  readonly otherUnits: ReadonlyMap<string, OtherUnit | undefined>;
  readonly adviceValues: AdviceValues;
}

export function joinSurveys(surveys: readonly Partial<Survey>[]): Survey {
  return {
    repairs: surveys.flatMap(({ repairs = [] }) => repairs),
    leftAlone: surveys.flatMap(({ leftAlone = [] }) => leftAlone),
    claims: surveys.flatMap(({ claims = [] }) => claims),
  };
}
