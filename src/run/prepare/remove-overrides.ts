import { SECOND } from '../../base/duration.ts';
import type { OverrideFiles } from '../../live/override/files.ts';
import { untilLoaded, untilOthersHaveLoaded } from '../../live/override/loading.ts';

/** How long other commands may keep the override once this run's Terraform has ended. */
const LAST_WAIT = 2 * SECOND;

/** Takes the overrides off the disk as soon as Terraform has loaded them. */
export class OverrideRemoval {
  readonly #isLoaded = new AbortController();
  readonly #isLate = new AbortController();
  #done: Promise<void> | undefined;

  constructor(private readonly files: OverrideFiles) {}

  /** Terraform is about to start with these arguments. */
  watch(args: readonly string[]): void {
    this.#done ??= untilLoaded(args, this.#isLoaded.signal).then(() => this.#remove(args));
  }

  /** Terraform's output shows that it is under way. */
  loaded(): void {
    this.#isLoaded.abort();
  }

  /** Terraform has ended, or was never started. */
  async finish(): Promise<void> {
    this.loaded();
    const timer = setTimeout(() => this.#isLate.abort(), LAST_WAIT);
    this.#done ??= this.#remove(undefined);
    await this.#done.finally(() => clearTimeout(timer));
  }

  async #remove(args: readonly string[] | undefined): Promise<void> {
    await untilOthersHaveLoaded(this.files.folders, args, this.#isLate.signal);
    await this.files.release();
  }
}
