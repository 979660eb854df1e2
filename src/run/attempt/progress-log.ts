import { ALL_CLOUDS } from '../../clouds/registry.ts';
import type { Progress } from '../../terraform/output/diagnostic.ts';
import { withoutKeys } from '../../terraform/state/index.ts';

const GRANT_TYPES = ALL_CLOUDS.flatMap(({ grantTypes, clusterTypes }) => [...grantTypes, ...clusterTypes]);

/** What Terraform has said that it did, over all the attempts of a run. */
export class ProgressLog {
  readonly #seen = new Set<string>();
  hasChanged = false;
  hasGrantedAccess = false;

  record({ address, action, stage }: Progress): void {
    if (action === 'read' || action === 'refresh') return;
    this.hasChanged = true;
    this.#seen.add(`${stage} ${action} ${address}`);
    if (stage === 'completed' && action !== 'delete') this.hasGrantedAccess ||= isGrant(address);
  }

  has(stage: Progress['stage'], action: Progress['action'], address: string): boolean {
    return this.#seen.has(`${stage} ${action} ${address}`);
  }
}

/** Whether the resource gives access to a cluster: an access entry, a role, the aws-auth map or the cluster. */
export function isGrant(address: string): boolean {
  const [type = '', name = ''] = withoutKeys(address).split('.').slice(-2);
  return GRANT_TYPES.includes(type) || /aws.?auth/.test(name);
}
