import { destroys, type Invocation, isOn } from '../../terraform/command-line/arguments.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import type { Sources } from '../../terraform/config/index.ts';
import type { Progress } from '../../terraform/output/diagnostic.ts';
import { withoutKeys } from '../../terraform/state/index.ts';
import { hidesProgress } from '../invocation.ts';
import { comparableAddress, isRelease, isTargeted } from './addresses.ts';
import { PlannedActions } from './planned-actions.ts';

/** What Terraform has printed in one attempt: its plan, the releases that it refreshed, and its changes in order. */
export class AttemptOutput {
  readonly plan = new PlannedActions();
  readonly changes: Progress[] = [];
  readonly #refreshed = new Set<string>();

  constructor(
    private readonly invocation: Invocation,
    private readonly sources: Sources | undefined,
  ) {}

  progress(progress: Progress): void {
    const { address, action } = progress;
    if (action === 'refresh' && isRelease(address)) this.#refreshed.add(comparableAddress(address));
    if (action !== 'refresh' && action !== 'read') this.changes.push(progress);
  }

  /** Whether helm had any occasion to drop a release. */
  get hasTouchedReleases(): boolean {
    const isSeen = this.#refreshed.size > 0 || this.changes.some(({ address }) => isRelease(address));
    return isSeen || hidesProgress(this.invocation);
  }

  /** The same as `takesForGone`, for a caller that has yet to read the state. */
  get mayTakeAnyForGone(): boolean {
    return (
      hidesProgress(this.invocation) || [...this.#refreshed].some((address) => this.takesForGone(address))
    );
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
    return destroys(invocation) ? isTargeted(address, invocation) : !this.#mayBeConfigured(address);
  }

  /** The addresses whose deletion has reached a stage, among some of the changes. */
  deletions(stage: Progress['stage'], from = 0, to = this.changes.length): string[] {
    return this.changes
      .slice(from, to)
      .filter((change) => change.action === 'delete' && change.stage === stage)
      .map(({ address }) => address);
  }

  /** A look at the text alone, so that a healthy plan parses nothing more. */
  #mayBeConfigured(address: string): boolean {
    const name = withoutKeys(address).replace(/.*\./, '');
    const files = this.sources?.modules.flatMap((module) => module.files);
    // A `removed` or `moved` block writes the address with a dot, and a resource's header does not.
    const mayDeclare = ({ text }: SourceFile) => /helm_release(?!\.)/.test(text) && text.includes(name);
    return files?.some(mayDeclare) ?? true;
  }
}
