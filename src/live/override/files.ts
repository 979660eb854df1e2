import { appendFileSync, realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { ownerPid } from '../../base/process/id.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import {
  asAncestor,
  endAncestorsLeases,
  HEARTBEAT,
  isInPlace,
  ourFiles,
  putInPlace,
  releaseLease,
  renewLease,
  takeLease,
  withLeases,
} from './leases.ts';
import { FOLDER_LIST } from './leftovers.ts';
import type { ModuleOverride } from './render.ts';

/** The override files that this run holds on disk. */
export class OverrideFiles {
  readonly #held = new Set<string>();
  readonly #tempFolder = new TempFolder();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly reporter: Reporter,
    private readonly stopped: AbortSignal,
    private readonly env: Environment,
  ) {}

  /** Writes the override, or returns the reason why the folder cannot take it. */
  async write({ folder, name, text }: Omit<ModuleOverride, 'module'>): Promise<string | undefined> {
    try {
      const real = realpathSync(folder);
      for (let isFirst = true; ; isFirst = false) {
        const otherRun = await this.#tryLease(real, { name, text });
        if (!otherRun || this.stopped.aborted) return undefined;
        if (isFirst) {
          // Avoid a deadlock: our parent runs have loaded their overrides, and the other run may be one or wait for
          // one.
          endAncestorsLeases(this.env);
          continue;
        }
        this.reporter.warn(
          `waiting for process ${ownerPid(otherRun)}, whose override in ${folder} differs from this run's`,
        );
        await sleep(250);
      }
    } catch (error) {
      return `cannot write to ${folder} (${codeOf(error) ?? messageOf(error)})`;
    }
  }

  get folders(): string[] {
    return [...this.#held];
  }

  /** The variables that tell a nested run which leases its parent runs hold. */
  get environment(): Environment {
    return asAncestor(this.env, this.folders);
  }

  async release(): Promise<void> {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    for (const folder of this.#held) {
      await releaseLease(folder).catch((error) => {
        if (codeOf(error) === 'ENOENT') return;
        this.reporter.error(
          `cannot remove the override from ${folder} (${codeOf(error)}). Delete it by hand.`,
        );
      });
    }
    this.#held.clear();
    this.#tempFolder.remove();
  }

  /** Takes a lease, or returns the run that holds a different override here, which could change this run's identity. */
  #tryLease(folder: string, override: SourceFile): Promise<string | undefined> {
    return withLeases(folder, ([otherRun]) => {
      if (otherRun && !isInPlace(folder, override) && ourFiles(folder).length > 0) return otherRun;
      this.#hold(folder);
      takeLease(folder);
      if (!putInPlace(folder, override)) throw new Error(`${override.name} is taken`);
      return undefined;
    });
  }

  #hold(folder: string): void {
    this.#held.add(folder);
    this.#heartbeat ??= setInterval(() => this.#held.forEach(renewLease), HEARTBEAT).unref();
    try {
      appendFileSync(this.#tempFolder.path(FOLDER_LIST), `${folder}\0`);
    } catch {
      // Without the list, a leftover is still found by a command in the same project.
    }
  }
}
