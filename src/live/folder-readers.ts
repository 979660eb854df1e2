import { isAbsolute, join, relative, resolve } from 'node:path';
import type { Configuration } from '../terraform/configuration.ts';
import { type Body, type Expression, expressionsIn, literalString } from '../terraform/hcl/syntax.ts';
import type { Module } from '../terraform/module.ts';
import { resolveAlias } from './connection.ts';
import { LEASES } from './lease.ts';
import { overrideName } from './override-name.ts';

/** Arguments with which a resource or a well-known module packs a whole folder. */
const PACKERS = ['source_dir', 'source_directory', 'source_path', 'base_dir'];
const MAY_READ = new RegExp(['fileset', ...PACKERS].join('|'));
const BLOCK_TYPES = ['locals', 'resource', 'data', 'module', 'output'];

interface Reader {
  readonly folder: string;
  readonly pattern: RegExp;
}

/** Whether the configuration lists or archives a module's folder, and so would plan a change for the override. */
export function isFolderRead(target: Module, { root, modules }: Configuration): boolean {
  const ours = [overrideName(target.files.map(({ name }) => name)), join(LEASES, 'run')];
  return modules
    .flatMap((module) => readersIn(module, root))
    .some(({ folder, pattern }) =>
      ours.some((name) => {
        const path = relative(folder, resolve(target.folder, name)).replaceAll('\\', '/');
        return !path.startsWith('../') && !isAbsolute(path) && pattern.test(path);
      }),
    );
}

function readersIn(module: Module, root: Module): Reader[] {
  if (!module.files.some(({ text }) => MAY_READ.test(text))) return [];
  const bodies = (word: string): Body[] =>
    BLOCK_TYPES.flatMap((type) => module.blocks(type, word)).map(({ body }) => body);
  const reader = (where: Expression | undefined, glob: string): Reader[] => {
    const path = where && pathOf(where, module, root);
    return path === undefined ? [] : [{ folder: resolve(root.folder, path), pattern: globPattern(glob) }];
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

/** Undefined for a path that only Terraform can compute. */
function pathOf(written: Expression, module: Module, root: Module, depth = 0): string | undefined {
  const expression = resolveAlias(written, module);
  const places: Record<string, string> = {
    'path.module': module.folder,
    'path.root': root.folder,
    'path.cwd': root.folder,
  };
  if (expression.kind === 'reference') return places[expression.text];
  if (expression.kind === 'literal') return literalString(expression);
  const [first] = expression.parts;
  const base = first && depth < 8 ? pathOf(first, module, root, depth + 1) : undefined;
  if (expression.kind === 'call') return expression.name === 'abspath' ? base : undefined;
  const rest = /^"\$\{[^{}]*\}([^$%]*)"$/.exec(expression.text)?.[1];
  return base === undefined || rest === undefined ? undefined : base + rest;
}

/** What is interpolated into a pattern is taken to be part of one name. */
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
  return new RegExp(`^${translate(glob.replace(/^\.\//, ''))}$`);
}
