import { destroys, type Invocation, isOn } from '../../terraform/command-line/arguments.ts';
import type { Sources } from '../../terraform/config/index.ts';
import type { Progress } from '../../terraform/output/diagnostic.ts';
import { hidesProgress } from '../invocation.ts';
import { comparableAddress, isRelease, isTargeted } from './addresses.ts';
import { Declarations } from './declarations.ts';
import { PlannedActions } from './planned-actions.ts';

/** What Terraform has printed in one attempt: its plan, the releases that it refreshed, and its changes in order. */
export class AttemptOutput {
  readonly plan = new PlannedActions();
  readonly changes: Progress[] = [];
  /** Each address as it was printed, by the one to compare. */
  readonly #refreshed = new Map<string, string>();
  readonly #declarations;

  constructor(
    private readonly invocation: Invocation,
    sources: Sources | undefined,
  ) {
    this.#declarations = new Declarations(sources);
  }

  progress(progress: Progress): void {
    const { address, action } = progress;
    if (action === 'refresh' && isRelease(address)) this.#refreshed.set(comparableAddress(address), address);
    if (action !== 'refresh' && action !== 'read') this.changes.push(progress);
  }

  /** Whether helm had any occasion to drop a release. */
  get hasTouchedReleases(): boolean {
    const isSeen = this.#refreshed.size > 0 || this.changes.some(({ address }) => isRelease(address));
    return isSeen || hidesProgress(this.invocation);
  }

  /** The releases that the refresh dropped, as far as that shows without the state. */
  get dropped(): string[] {
    return [...this.#refreshed.values()].filter((address) => this.takesForGone(address));
  }

  /** The same as `takesForGone`, for a caller that has yet to read the state. */
  get mayTakeAnyForGone(): boolean {
    return hidesProgress(this.invocation) || this.dropped.length > 0;
  }

  /** Whether the provider read a release that it is to delete. */
  wasFound(address: string): boolean {
    return this.#refreshed.has(comparableAddress(address)) && this.plan.deletes(address);
  }

  /** Whether the provider has finished a refresh or a deletion of a release. */
  hasHandled(address: string): boolean {
    const comparable = comparableAddress(address);
    const isDeleted = this.deletions('completed').some((each) => comparableAddress(each) === comparable);
    return isDeleted || this.wasFound(address) || this.takesForGone(address);
  }

  /** Whether a release of this name may be one that this run made. Only the end of a creation gives the name. */
  mayHaveInstalled(name: string): boolean {
    const creations = this.changes.filter(({ action, address }) => action === 'create' && isRelease(address));
    const others = creations.filter(({ stage, id = name }) => stage === 'completed' && id !== name);
    return creations.filter(({ stage }) => stage === 'started').length > others.length;
  }

  /** How many changes Terraform had reported when it began to delete the address. Undefined if it never did. */
  deletionOf(address: string): number | undefined {
    const at = this.changes.findIndex(
      (each) => each.action === 'delete' && comparableAddress(each.address) === comparableAddress(address),
    );
    return at < 0 ? undefined : at;
  }

  /** Whether the finished plan shows that the refresh dropped a release that was in the state. */
  takesForGone(address: string): boolean {
    const { invocation, plan } = this;
    const action = plan.of(address);
    if (!plan.isComplete || action) return plan.isComplete && (action === 'create' || action === 'gone');
    // A release that is to be destroyed leaves the plan without a word.
    const isRefreshed = hidesProgress(invocation)
      ? isOn(invocation, 'refresh', true) && isTargeted(address, invocation)
      : this.#refreshed.has(comparableAddress(address));
    if (!isRefreshed || isOn(invocation, 'refresh-only')) return false;
    return destroys(invocation) ? isTargeted(address, invocation) : !this.#declarations.mayHave(address);
  }

  /** The addresses whose deletion has reached a stage, among some of the changes. */
  deletions(stage: Progress['stage'], from = 0, to = this.changes.length): string[] {
    return this.changes
      .slice(from, to)
      .filter((change) => change.action === 'delete' && change.stage === stage)
      .map(({ address }) => address);
  }
}
