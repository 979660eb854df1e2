import type { Settings } from '../../base/settings/index.ts';
import type { Broker } from '../../live/broker/broker.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';

/** What collecting evidence takes, in a run or in `doctor`. */
export interface EvidenceContext {
  readonly query: TerraformQuery;
  readonly broker: Broker;
  readonly settings: Settings;
  /** Aborted once the user has asked to stop. */
  readonly stopped: AbortSignal;
}
