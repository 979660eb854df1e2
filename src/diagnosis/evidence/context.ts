import type { Settings } from '../../base/settings/index.ts';
import type { Broker } from '../../live/broker/broker.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import type { StateObject } from '../../terraform/state/index.ts';

/** What collecting evidence takes, in a run or in `doctor`. */
export interface EvidenceContext {
  readonly query: TerraformQuery;
  readonly broker: Broker;
  readonly settings: Settings;
  /** The objects in the states of a stack's other units, one of which may record the cluster. */
  readonly otherStates?: readonly StateObject[] | undefined;
  /** Aborted once the user has asked to stop. */
  readonly stopped: AbortSignal;
}
