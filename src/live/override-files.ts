import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '../base/errors.ts';
import { writeAtomically } from '../base/files.ts';
import { ownerPid } from '../base/owner.ts';
import type { Reporter } from '../base/reporter.ts';
import { readOptional } from '../terraform/manifest.ts';
import { HEARTBEAT, leave, ourFiles, removeOurFiles, renewLease, takeLease, withLeases } from './leases.ts';
import type { ModuleOverride } from './plan.ts';

/** The override files that this run holds on disk. */
export class OverrideFiles {
  readonly #held = new Set<string>();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly reporter: Reporter,
    private readonly stopped: AbortSignal,
  ) {}

  /** Resolves to the reason when the folder cannot take the file. */
  async write({ folder, name, text }: ModuleOverride): Promise<string | undefined> {
    try {
      const real = realpathSync(folder);
      for (
        let rival = await this.#share(real, name, text);
        rival;
        rival = await this.#share(real, name, text)
      ) {
        this.reporter.warn(
          `waiting for process ${ownerPid(rival)}, whose override in ${folder} differs from this run's`,
        );
        if (this.stopped.aborted) return undefined;
        await sleep(250);
      }
      return undefined;
    } catch (error) {
      return `cannot write to ${folder} (${codeOf(error) ?? messageOf(error)})`;
    }
  }

  async release(): Promise<void> {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    for (const folder of this.#held) {
      await leave(folder).catch((error) => {
        if (codeOf(error) === 'ENOENT') return;
        this.reporter.error(
          `cannot remove the override from ${folder} (${codeOf(error)}). Delete it by hand.`,
        );
      });
    }
    this.#held.clear();
  }

  /** Resolves to a run that needs another text there. Its override could give this run another identity. */
  #share(folder: string, name: string, text: string): Promise<string | undefined> {
    return withLeases(folder, (others) => {
      if (readOptional(join(folder, name)) !== text) {
        if (others.length > 0 && ourFiles(folder).length > 0) return others[0];
        removeOurFiles(folder);
        writeAtomically(join(folder, name), text);
      }
      this.#held.add(folder);
      takeLease(folder);
      this.#heartbeat ??= setInterval(() => this.#held.forEach(renewLease), HEARTBEAT).unref();
      return undefined;
    });
  }
}
