import { once } from 'node:events';
import { sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cached } from '../../base/cached.ts';
import { SECOND } from '../../base/duration.ts';
import { workingFolder } from '../../base/files/paths.ts';
import { currentGuest } from '../../base/process/guest.ts';
import { lineage, type ProcessTable, processTable, type RunningProcess } from '../../base/process/table.ts';
import { readSourceFiles } from '../../terraform/config/files.ts';
import { withLocalModules } from '../../terraform/config/index.ts';
import { dataFolder } from '../../terraform/config/manifest.ts';

// Terraform reads a module's folder several times, and starts its first provider after the last of them.
const PROVIDER = /^terraform-provi/;
const TOOL = /^(terraform|tofu)(?!-provi|-ls)/;
/** A configuration without this calls no local module, and need not be parsed. */
const RELATIVE_PATH = /"\.\.?[/\\]/;
/** An older process with no provider is more likely to be waiting at a prompt than to be loading. */
const LOADING_TIME = 15 * SECOND;

/** Waits until the Terraform with these arguments has started a provider, or until `otherSign` fires. */
export async function untilLoaded(args: readonly string[], otherSign: AbortSignal): Promise<void> {
  for await (const table of tables(otherSign, roughTable))
    if (providerParents(table).some((pid) => isOwn(pid, args, table))) return;
  if (!otherSign.aborted) await once(otherSign, 'abort');
}

/** Waits for other Terraform commands that may be loading these folders. One fails if a file that it listed is gone. */
export async function untilOthersHaveLoaded(
  folders: readonly string[],
  ownArgs: readonly string[] | undefined,
  cancelled: AbortSignal,
): Promise<void> {
  if (process.platform !== 'linux') return;
  const cleared = new Set<number>();
  const concerned = new Set<number>();
  for await (const table of tables(cancelled, tableOfTheYoung)) {
    for (const pid of [...providerParents(table), ...lineage(process.pid, table)]) cleared.add(pid);
    const loading = [...table.values()]
      .filter(({ pid, name, age = 0 }) => TOOL.test(name) && !cleared.has(pid) && age < LOADING_TIME)
      .filter(({ pid }) => !ownArgs || !isOwn(pid, ownArgs, table));
    for (const each of loading)
      if (!concerned.has(each.pid) && (await mayLoad(each, folders))) concerned.add(each.pid);
    if (!loading.some(({ pid }) => concerned.has(pid))) return;
  }
}

/** Compares the arguments too, because tfauth or a wrapper script may run other Terraform commands meanwhile. */
function isOwn(pid: number, args: readonly string[], table: ProcessTable): boolean {
  const above = lineage(pid, table);
  const isBelow = [...(currentGuest()?.children ?? [process.pid])].some((own) => above.has(own));
  return (
    isBelow &&
    table
      .get(pid)
      ?.commandLine()
      .endsWith(` ${args.join(' ')}`) === true
  );
}

function providerParents(table: ProcessTable): number[] {
  return [...table.values()].filter(({ name }) => PROVIDER.test(name)).map(({ parent }) => parent);
}

/** The folders that other commands load, by process and folder. Every unit of a stack would ask about the same ones. */
const loadedBy = new Map<string, Promise<string[]>>();

async function mayLoad(command: RunningProcess, folders: readonly string[]): Promise<boolean> {
  const root = command.folder();
  if (root === undefined) return false;
  if (folders.some((folder) => folder.startsWith(dataFolder(root, {}) + sep))) return true;
  const key = `${command.pid} ${root}`;
  const loaded = await cached(loadedBy, key, () => {
    setTimeout(() => loadedBy.delete(key), LOADING_TIME).unref();
    return moduleFolders(root);
  });
  return folders.some((folder) => loaded.includes(folder));
}

/** Reads the configuration to find its modules, because during `init` there is no manifest yet. */
async function moduleFolders(root: string): Promise<string[]> {
  try {
    const files = readSourceFiles(root);
    if (!files.some(({ text }) => RELATIVE_PATH.test(text))) return [root];
    const sources = { modules: [{ key: '', folder: root, files }], lockFile: '' };
    return (await withLocalModules(sources, 'tofu')).modules.map(({ folder }) => workingFolder(folder));
  } catch {
    // The command's configuration is broken, or this user may not read it.
    return [];
  }
}

/** How long an entry of the table may be used, at most. */
const STALENESS = 15 * SECOND;
let shared: { readonly table: ProcessTable; readonly until: number } | undefined;

/**
 * A table that may be a little behind, which only delays the removal of an override. A process gets its name early
 * in its life. A stack's units share the table, so that however many poll, reading it takes a tenth of the time.
 */
async function roughTable(): Promise<ProcessTable> {
  const began = performance.now();
  if (shared && began < shared.until) return shared.table;
  const table = await processTable((age, staleness) => staleness < Math.min(age, STALENESS));
  const ended = performance.now();
  shared = currentGuest() && { table, until: ended + 9 * (ended - began) };
  return table;
}

/** A table that is exact for the processes that are young enough to be loading. */
function tableOfTheYoung(): Promise<ProcessTable> {
  return processTable((age, staleness) => age >= LOADING_TIME && staleness < STALENESS);
}

/** Polls the process table, less often as time passes, since Terraform may be waiting for a lock or an answer. */
async function* tables(
  cancelled: AbortSignal,
  read: () => Promise<ProcessTable>,
): AsyncGenerator<ProcessTable> {
  for (let pause = 20; !cancelled.aborted; pause = Math.min(pause * 1.1, 250)) {
    const table = await read();
    if (table.size === 0) return;
    yield table;
    await sleep(pause, undefined, { signal: cancelled }).catch(() => {});
  }
}
