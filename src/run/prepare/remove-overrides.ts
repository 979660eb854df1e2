import { SECOND } from '../../base/duration.ts';
import type { OverrideFiles } from '../../live/override/files.ts';
import { untilLoaded, untilOthersHaveLoaded } from '../../live/override/loading.ts';

/** How long other commands may keep the override once this run's Terraform has ended. */
const WAIT_AFTER_EXIT = 2 * SECOND;

/** Takes the overrides off the disk as soon as Terraform has loaded them. */
export class OverrideRemoval {
  readonly #isLoaded = new AbortController();
  readonly #deadline = new AbortController();
  #done: Promise<void> | undefined;

  constructor(private readonly files: OverrideFiles) {}

  /** Called just before Terraform starts with these arguments. */
  watch(args: readonly string[]): void {
    this.#done ??= untilLoaded(args, this.#isLoaded.signal).then(() => this.#remove(args));
  }

  /** Called when Terraform's output shows that it has loaded the configuration. */
  loaded(): void {
    this.#isLoaded.abort();
  }

  /** Called when Terraform has ended, or will not be started. */
  async finish(): Promise<void> {
    this.loaded();
    const timer = setTimeout(() => this.#deadline.abort(), WAIT_AFTER_EXIT);
    this.#done ??= this.#remove(undefined);
    await this.#done.finally(() => clearTimeout(timer));
  }

  async #remove(args: readonly string[] | undefined): Promise<void> {
    await untilOthersHaveLoaded(this.files.folders, args, this.#deadline.signal);
    await this.files.release();
  }
}
