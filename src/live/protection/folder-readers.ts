import { basename, dirname, resolve } from 'node:path';
import { lazily } from '../../base/cached.ts';
import { workingFolder } from '../../base/files/paths.ts';
import { groupBy } from '../../base/groups.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import { type Body, type Expression, expressionsIn, literalString } from '../../terraform/hcl/syntax.ts';
import { LEASES } from '../override/leases.ts';
import { overrideName } from '../override/name.ts';
import { resolveAlias } from '../providers/connection.ts';
import { fixedPath } from '../providers/fixed-path.ts';

/** Arguments with which a resource or a well-known module packs a whole folder. */
const PACKERS = ['source_dir', 'source_directory', 'source_path', 'base_dir'];
const MAY_READ = new RegExp(['fileset', ...PACKERS].join('|'));
const BLOCK_TYPES = ['locals', 'resource', 'data', 'module', 'output'];

interface Reader {
  readonly folder: string;
  readonly glob: string;
}

/**
 * Tells whether the configuration lists or archives a module's folder, and so would plan a change for the override.
 * Terraform may get to that before tfauth has removed the file.
 */
export function readFolders({ root, modules }: Configuration, cwd: string): (target: Module) => boolean {
  const patterns = lazily(() => {
    const readers = modules.flatMap((module) => readersIn(module, root, cwd));
    const byFolder = [...groupBy(readers, ({ folder }) => folder)];
    return new Map(
      byFolder.map(([folder, group]) => [
        folder,
        [...new Set(group.map(({ glob }) => glob))].map(globPattern),
      ]),
    );
  });
  const isSeen = (folder: string, path: string): boolean =>
    (patterns().get(folder) ?? []).some((pattern) => pattern.test(path)) ||
    (dirname(folder) !== folder && isSeen(dirname(folder), `${basename(folder)}/${path}`));
  return ({ folder, files }) =>
    patterns().size > 0 &&
    [overrideName(files.map(({ name }) => name)), `${LEASES}/run`].some((name) =>
      isSeen(workingFolder(folder), name),
    );
}

function readersIn(module: Module, root: Module, cwd: string): Reader[] {
  if (!module.files.some(({ text }) => MAY_READ.test(text))) return [];
  const places = { 'path.module': module.folder, 'path.root': root.folder, 'path.cwd': cwd };
  const bodies = (word: string): Body[] =>
    BLOCK_TYPES.flatMap((type) => module.blocks(type, word)).map(({ body }) => body);
  const reader = (where: Expression | undefined, glob: string): Reader[] => {
    const path = where && fixedPath(where, module, places);
    if (path === undefined) return [];
    // A pattern's first steps may lead up, or through a link. Terraform takes `..` out of the text before it looks.
    const steps = /^[^*?[{\\]*\//.exec(glob)?.[0] ?? '';
    const folder = workingFolder(resolve(root.folder, path, `./${steps}`));
    return [{ folder, glob: glob.slice(steps.length) }];
  };
  const listings = bodies('fileset')
    .flatMap((body) => expressionsIn(body))
    .flatMap(filesetCalls)
    .flatMap(({ parts: [where, glob] }) => reader(where, (glob && globOf(glob, module)) ?? '**'));
  const archives = PACKERS.flatMap((name) =>
    bodies(name).flatMap((body) => reader(body.attribute(name), '**')),
  );
  return [...listings, ...archives];
}

function filesetCalls(expression: Expression): Expression[] {
  const inner = expression.parts.flatMap(filesetCalls);
  return expression.kind === 'call' && expression.name === 'fileset' ? [expression, ...inner] : inner;
}

/** Returns the pattern with each interpolation as `*`, on the assumption that it holds no slash. */
function globOf(written: Expression, module: Module): string | undefined {
  const expression = resolveAlias(written, module);
  const isQuoted = expression.kind === 'template' && expression.text.startsWith('"');
  return isQuoted ? expression.text.slice(1, -1).replace(/\$\{.*?\}/g, '*') : literalString(expression);
}

const GLOB_PARTS: Readonly<Record<string, string>> = {
  '**/': '(.*/)?',
  '**': '.*',
  '*': '[^/]*',
  '?': '[^/]',
};

function globPattern(glob: string): RegExp {
  const translate = (text: string): string =>
    text.replace(/\*\*\/?|\{[^{}]*\}|\[[^\]]*\]|\W/g, (part) => {
      if (part.length > 1 && part.startsWith('{'))
        return `(${part.slice(1, -1).split(',').map(translate).join('|')})`;
      return part.length > 1 && part.startsWith('[') ? '[^/]' : (GLOB_PARTS[part] ?? `\\${part}`);
    });
  return new RegExp(`^${translate(glob)}$`);
}
