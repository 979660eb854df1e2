import { formatDuration, SECOND } from '../base/duration.ts';
import type { Progress } from '../diagnosis/diagnostic.ts';
import { withoutKeys } from '../terraform/state.ts';
import { type Alarm, alarm } from './alarms.ts';
import { PlannedDeletions } from './planned-deletions.ts';
import type { Death } from './token-death.ts';

/** What a command may do to the releases of one helm 3 block. */
export interface Stakes {
  readonly releases: readonly string[];
  /** Those that it is certain to refresh, and to delete. On a dead token, helm takes either to mean "gone". */
  readonly refreshes: readonly string[];
  readonly deletions: readonly string[];
  /** Whether the plan that it prints is then applied. */
  readonly applies: boolean;
}

export interface WatchOptions extends Stakes {
  readonly label: string;
  readonly death: Death;
  interrupt(): void;
  /** Whether the block turned out to have live credentials after all. */
  wasServed(): boolean;
}

const ADVICE = 'Get a new token, or let tfauth renew it with live credentials, and run the command again.';
/** A request needs a moment to reach the cluster. */
const MARGIN = SECOND;
/** setTimeout fires at once beyond this. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Guards the releases of a helm 3 block that has no plugin to stop it. */
export class HelmWatch {
  readonly #refreshes: Set<string>;
  readonly #deletions: Set<string>;
  readonly #doubtful = new Set<string>();
  readonly #planned = new PlannedDeletions();
  #timer: NodeJS.Timeout | undefined;
  #diesAt = Number.POSITIVE_INFINITY;
  #isDying = false;
  #saved: string | undefined;

  constructor(private readonly options: WatchOptions) {
    this.#refreshes = new Set(options.refreshes);
    this.#deletions = new Set(options.deletions);
  }

  /** Why the command must not start. Without a veto, the watch begins. */
  veto(): Alarm | undefined {
    const { label, death } = this.options;
    if (!('at' in death)) return undefined;
    const left = death.at - Date.now();
    const release = this.#pending();
    if (release && isDeadNow(death)) {
      const when = death.at > 0 && left < -SECOND ? `died ${formatDuration(-left)} ago` : 'is dead';
      const why = `the token of ${label} ${when}, and helm would take ${release} to be gone. Nothing was run.`;
      return alarm(`${why}\n${ADVICE}`, release);
    }
    this.#expect(death.at);
    return undefined;
  }

  /** Takes Terraform's stdout, for the plan in it. */
  read(chunk: Buffer): void {
    const { applies, releases, death } = this.options;
    const wasPlanning = !this.#planned.isComplete;
    const planned = this.#planned.read(chunk).filter((address) => applies && releases.includes(address));
    for (const address of planned) this.#deletions.add(address);
    if (wasPlanning && this.#planned.isComplete) {
      this.#refreshes.clear();
      if (isReopened(death)) this.#expect(Number.POSITIVE_INFINITY);
    }
    if (!isReopened(death)) this.#protect(planned[0]);
  }

  progress({ address, action, stage }: Progress): void {
    const { death } = this.options;
    if (action === 'read' && 'sources' in death && death.sources.includes(withoutKeys(address)))
      this.#expect(Date.now() + death.lifetime);
    if (stage !== 'started' || action === 'read' || action === 'import') return;
    if (action === 'refresh') this.#refreshes.delete(address);
    else this.#refreshes.clear();
    if (action === 'delete') this.#deletions.delete(address);
    const isSwallowed = action === 'refresh' || action === 'delete';
    if (isSwallowed && Date.now() > this.#diesAt && this.options.releases.includes(address)) {
      this.#doubtful.add(address);
      this.#protect(address);
    }
  }

  /** Ends the watch, and says what went wrong if the token died under it. */
  finish(): Alarm | undefined {
    clearTimeout(this.#timer);
    const { label, wasServed } = this.options;
    const [doubted] = this.#doubtful;
    if (doubted && !wasServed()) {
      const why = `the token of ${label} was dead when helm looked for ${[...this.#doubtful].join(', ')}, so it may have taken a running release to be gone.`;
      const check =
        'Compare `helm list --all-namespaces` with the state, and import what the state has lost.';
      return alarm(`${why}\n${check}`, doubted);
    }
    if (!this.#saved || wasServed()) return undefined;
    const why = `tfauth interrupted the run as the token of ${label} died, before helm could drop ${this.#saved} from state and leave it running.`;
    return alarm(`${why}\n${ADVICE}`, this.#saved);
  }

  #expect(diesAt: number): void {
    const left = diesAt - Date.now() - MARGIN;
    this.#diesAt = diesAt;
    this.#isDying = left <= 0;
    clearTimeout(this.#timer);
    const onDying = () => {
      this.#isDying = true;
      this.#protect(this.#pending());
    };
    if (left > 0) this.#timer = setTimeout(onDying, Math.min(left, LONGEST_TIMER)).unref();
  }

  #pending(): string | undefined {
    return [...this.#refreshes, ...this.#deletions][0];
  }

  #protect(release: string | undefined): void {
    if (!release || !this.#isDying || this.#saved) return;
    this.#saved = release;
    this.options.interrupt();
  }
}

export function isDeadNow(death: Death): boolean {
  return 'at' in death && death.at - Date.now() <= MARGIN;
}

/** An ephemeral token is opened anew for the apply, however long the plan and the prompt took. */
function isReopened(death: Death): boolean {
  return 'isEphemeral' in death && death.isEphemeral === true;
}
