import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, parse, relative, sep } from 'node:path';
import { groupBy } from '../groups.ts';

type Addition = readonly [steps: readonly string[], text: string];

/**
 * Builds at `target` a view of the file system that has some more files, and returns where `folder` is in it. All else
 * is a symbolic link, also above the folder, so that `../` leads where it did. Paths are absolute.
 */
export function overlay(
  target: string,
  folder: string,
  added: ReadonlyMap<string, string>,
  isHidden: (name: string) => boolean,
): string {
  const { root } = parse(folder);
  const build = (real: string, view: string, additions: readonly Addition[]) => {
    mkdirSync(view);
    const own = groupBy(additions, ([[name = '']]) => name);
    for (const name of namesIn(real))
      if (!own.has(name) && !isHidden(name)) symlinkSync(join(real, name), join(view, name));
    for (const [name, group] of own) {
      const below = group.map(([steps, text]): Addition => [steps.slice(1), text]);
      const file = below.find(([steps]) => steps.length === 0);
      if (file) writeFileSync(join(view, name), file[1], { flag: 'wx' });
      else build(join(real, name), join(view, name), below);
    }
  };
  build(
    root,
    target,
    [...added].map(([path, text]) => [relative(root, path).split(sep), text]),
  );
  return join(target, relative(root, folder));
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    // A folder on the way may be one that can be entered and not listed.
    return [];
  }
}
