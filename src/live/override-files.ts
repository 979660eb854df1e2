import { lstatSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../base/environment.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import { writeAtomically } from '../base/files.ts';
import { ownerPid } from '../base/owner.ts';
import { PrivateFolder } from '../base/private-folder.ts';
import type { Reporter } from '../base/reporter.ts';
import { readOptional } from '../terraform/manifest.ts';
import type { SourceFile } from '../terraform/module-files.ts';
import {
  ancestorsIn,
  HEARTBEAT,
  leave,
  ourFiles,
  removeOurFiles,
  renewLease,
  takeLease,
  withLeases,
} from './leases.ts';
import { FOLDER_LIST } from './leftovers.ts';
import type { ModuleOverride } from './plan.ts';

/** The override files that this run holds on disk. */
export class OverrideFiles {
  readonly #held = new Set<string>();
  /** By folder, the override of a run that started this one. */
  readonly #displaced = new Map<string, SourceFile>();
  readonly #notes = new PrivateFolder();
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(
    private readonly reporter: Reporter,
    private readonly stopped: AbortSignal,
    private readonly env: Environment,
  ) {}

  /** Resolves to the reason when the folder cannot take the file. */
  async write({ folder, name, text }: Omit<ModuleOverride, 'module'>): Promise<string | undefined> {
    try {
      const real = realpathSync(folder);
      for (;;) {
        const rival = await this.#share(real, name, text);
        if (!rival || this.stopped.aborted) return undefined;
        this.reporter.warn(
          `waiting for process ${ownerPid(rival)}, whose override in ${folder} differs from this run's`,
        );
        await sleep(250);
      }
    } catch (error) {
      return `cannot write to ${folder} (${codeOf(error) ?? messageOf(error)})`;
    }
  }

  async release(): Promise<void> {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    for (const folder of this.#held) {
      await this.#leave(folder).catch((error) => {
        if (codeOf(error) === 'ENOENT') return;
        this.reporter.error(
          `cannot remove the override from ${folder} (${codeOf(error)}). Delete it by hand.`,
        );
      });
    }
    this.#held.clear();
    this.#displaced.clear();
    this.#notes.remove();
  }

  /** Resolves to a run that needs another text there. Its override could give this run another identity. */
  #share(folder: string, name: string, text: string): Promise<string | undefined> {
    return withLeases(folder, (others) => {
      const path = join(folder, name);
      const isThere = readOptional(path) === text;
      const theirs = isThere || others.length === 0 ? undefined : ourFiles(folder).at(-1);
      if (theirs) {
        const rival = this.#rivalAmong(others);
        if (rival) return rival;
        if (!this.#held.has(folder))
          this.#displaced.set(folder, { name: theirs, text: readOptional(join(folder, theirs)) });
      }
      this.#hold(folder);
      if (isThere) return undefined;
      removeOurFiles(folder);
      if (lstatSync(path, { throwIfNoEntry: false })) throw new Error(`${name} is taken`);
      writeAtomically(path, text);
      return undefined;
    });
  }

  /** A run whose Terraform started this one has loaded its files already, and cannot end before this one does. */
  #rivalAmong(others: readonly string[]): string | undefined {
    return others.find((other) => !ancestorsIn(this.env).includes(other));
  }

  async #leave(folder: string): Promise<void> {
    const displaced = this.#displaced.get(folder);
    if (displaced) {
      await withLeases(folder, (others) => {
        if (this.#rivalAmong(others)) return;
        removeOurFiles(folder);
        writeAtomically(join(folder, displaced.name), displaced.text);
      });
    }
    await leave(folder);
  }

  #hold(folder: string): void {
    this.#held.add(folder);
    takeLease(folder);
    this.#heartbeat ??= setInterval(() => this.#held.forEach(renewLease), HEARTBEAT).unref();
    try {
      this.#notes.write(FOLDER_LIST, [...this.#held].map((each) => `${each}\0`).join(''));
    } catch {
      // Without the list, a leftover is still found by a command in the same project.
    }
  }
}
