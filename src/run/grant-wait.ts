import { MINUTE } from '../base/duration.ts';
import type { CloudName } from '../clouds/cloud.ts';
import { type Grant, grantsThatMatter, type Refusal } from '../diagnosis/history.ts';

/** The longest that each cloud says its grants take to apply. */
const CLOUD_DELAYS: Readonly<Record<CloudName, number>> = { eks: MINUTE, gke: 7 * MINUTE, aks: 5 * MINUTE };

/**
 * How long a refusal may last before this run's grants take effect. Undefined when none of them can end it.
 * `granted` is undefined when the run may have granted access, and tfauth could not see which.
 */
export function grantWait(granted: readonly Grant[] | undefined, refusal: Refusal): number | undefined {
  const { status, cloud = 'eks' } = refusal;
  if (!granted) return MINUTE;
  const delays = grantsThatMatter(granted, refusal).map(({ kind }) => {
    if (kind === 'binding') return 0;
    if (kind === 'cluster') return status === 401 || cloud === 'eks' ? MINUTE : 0;
    return kind === 'aws-auth' ? MINUTE : CLOUD_DELAYS[kind];
  });
  return delays.length > 0 ? Math.max(...delays) : undefined;
}
