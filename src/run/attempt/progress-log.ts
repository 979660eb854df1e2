import { History } from '../../diagnosis/history.ts';
import type { Progress } from '../../terraform/output/diagnostic.ts';

/** What Terraform has said that it did, over all the attempts of a run. */
export class ProgressLog {
  readonly #seen = new Set<string>();
  readonly history = new History();
  readonly created = new Set<string>();
  hasChanged = false;

  get hasGrantedAccess(): boolean {
    return this.history.granted.length > 0;
  }

  record(progress: Progress): void {
    const { address, action, stage } = progress;
    if (action === 'read' || action === 'refresh') return;
    this.hasChanged = true;
    this.#seen.add(`${stage} ${action} ${address}`);
    if (stage === 'completed' && action === 'create') this.created.add(address);
    this.history.record(progress);
  }

  has(stage: Progress['stage'], action: Progress['action'], address: string): boolean {
    return this.#seen.has(`${stage} ${action} ${address}`);
  }
}
