import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const CACHE = '.terragrunt-cache';
/** A SHA-1 in base64. */
const HASH = /^[\w-]{27}$/;

/** The unit's folder, if it can be found, and the name that the user knows it by. */
export function unitOf(workingFolder: string, root: string): { folder: string | undefined; path: string } {
  const folder = unitFolderOf(workingFolder, root);
  return { folder, path: relative(root, folder ?? workingFolder).replaceAll('\\', '/') || '.' };
}

/**
 * Finds the unit that Terraform runs for. The only sign of it is the download path, `DOWNLOADS/<hash of the unit's
 * folder>/<hash of the source>`. Undefined when no folder near `root` has that hash.
 */
export function unitFolderOf(workingFolder: string, root: string): string | undefined {
  const steps = workingFolder.split(sep);
  const at = steps.findIndex((step, index) => HASH.test(step) && HASH.test(steps[index + 1] ?? ''));
  if (at === -1) return workingFolder;
  const beside = steps[at - 1] === CACHE ? steps.slice(0, at - 1).join(sep) : undefined;
  const isUnit = (folder: string) => hashOf(folder) === steps[at];
  if (beside !== undefined && isUnit(beside)) return beside;
  // A dependency may lie outside the stack.
  for (const top of new Set([root, foldersAbove(root).at(-1) ?? root])) {
    for (const folder of foldersBelow(top)) if (isUnit(folder)) return folder;
  }
  // Terragrunt may know the unit by a path with a link in it.
  return beside;
}

/** The HCL files in the stack's folders, and where included files are kept: its parents and their subfolders. */
export function configFilesAround(root: string): string[] {
  const beside = foldersAbove(root).flatMap((folder) =>
    entriesOf(folder)
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(folder, name)),
  );
  return [...new Set([...foldersBelow(root), ...parentsOf(root), ...beside])].flatMap((folder) =>
    entriesOf(folder)
      .filter(({ name }) => /^[^.].*\.hcl(\.json)?$/.test(name))
      .map(({ name }) => join(folder, name)),
  );
}

/** The folder, and those under it that may hold units. */
export function* foldersBelow(folder: string): Generator<string> {
  yield folder;
  for (const entry of entriesOf(folder)) {
    const isHidden = entry.name.startsWith('.') && entry.name !== '.terragrunt-stack';
    if (entry.isDirectory() && !isHidden && entry.name !== 'node_modules') {
      yield* foldersBelow(join(folder, entry.name));
    }
  }
}

/** The folders from this one's parent up to the repository's root, or none outside a repository. */
export function foldersAbove(folder: string): string[] {
  const above: string[] = [];
  for (let at = folder; !existsSync(join(at, '.git')); at = dirname(at)) {
    if (dirname(at) === at) return [];
    above.push(dirname(at));
  }
  return above;
}

/** The folders that `find_in_parent_folders` searches, which go on past a repository's root. */
export function parentsOf(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [] : [parent, ...parentsOf(parent)];
}

export function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

function hashOf(folder: string): string {
  return createHash('sha1').update(folder.replaceAll(sep, '/')).digest('base64url');
}
