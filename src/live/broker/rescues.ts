import { SECOND } from '../../base/duration.ts';
import type { Rescue } from '../../base/rescue.ts';
import type { ServedToken } from './original-token.ts';
import type { ProviderSession } from './session.ts';

/** What a run could not have done without. A new token counts only if it is asked for after the original has died. */
export class RescueLog {
  readonly #byKey = new Map<unknown, Rescue>();
  readonly #ifUsed: Rescue[] = [];

  get all(): Rescue[] {
    return [...this.#byKey.values()];
  }

  /** Rescues with one key count once. */
  add(rescue: Rescue, key: unknown = rescue): void {
    this.#byKey.set(key, rescue);
  }

  /** Counts the rescue only once a token is asked for, since a run that never calls its cluster needs none. */
  addIfUsed(rescue: Rescue): void {
    this.#ifUsed.push(rescue);
  }

  /**
   * Records a token that is about to be served, and returns when its user is to ask again. That is no later than just
   * after the original's end, since only a request that comes then shows that the original would not have done.
   */
  serving(
    { renewal: { original }, block }: ProviderSession,
    { token }: ServedToken,
    renewAt: number,
  ): number {
    for (const rescue of this.#ifUsed.splice(0)) this.add(rescue);
    if (token === original?.token) return renewAt;
    // Expiry is told in whole seconds, rounded down.
    if (original?.isValid) return Math.min(renewAt, (original.validUntil ?? Infinity) + SECOND);
    // The kubeconfig of a settings entry has no block, and no token by design.
    if (original || block) this.add({ kind: original ? 'token' : 'no-token' }, token);
    return renewAt;
  }
}
