import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { readOptional } from '../base/files/index.ts';
import { isSourceName, readSourceFiles, type SourceFile } from '../terraform/config/files.ts';
import { readSources, type Sources } from '../terraform/config/index.ts';
import { parseNative } from '../terraform/hcl/native.ts';
import { type HclParser, loadParser } from '../terraform/hcl/parser.ts';
import { type Block, type Body, type Expression, literalString } from '../terraform/hcl/syntax.ts';
import { checkSyntax } from '../terraform/hcl/tree.ts';
import { foldersAbove, parentsOf } from './folders.ts';

export const UNIT_FILE = 'terragrunt.hcl';

export interface UnitSources {
  /** The root module's folder: the local source, or else the unit's own. */
  readonly folder: string;
  readonly sources: Sources;
  /** The files that the unit includes. */
  readonly includes: readonly string[];
  /** What is missing from `sources`, because only Terragrunt can evaluate it. */
  readonly gaps: readonly string[];
  /** The `extra_arguments` that give variables to a plan, but not to `DESCRIBE_COMMAND`. */
  readonly planOnly: readonly string[];
}

interface Config {
  readonly path: string;
  readonly blocks: readonly Block[];
}

/** Reads a unit's configuration without Terragrunt: its own files, its local source's, and those that it generates. */
export async function readUnitSources(unit: string, env: Environment): Promise<UnitSources> {
  const parser = await loadParser();
  const read = (path: string): Config => ({
    path,
    blocks: parseNative(parser, relative(unit, path), readOptional(path)),
  });
  const own = read(join(unit, UNIT_FILE));
  const gaps: string[] = [];
  const included = own.blocks
    .filter(({ type }) => type === 'include')
    .flatMap(({ body, labels }) => {
      const path = pathOf(body.attribute('path'), unit, unit);
      if (path && existsSync(path)) return [read(path)];
      gaps.push(`what include "${labels[0] ?? ''}" adds, since its file cannot be found without Terragrunt`);
      return [];
    });
  const configs = [...included, own];
  const blocksOf = (type: string, from = configs) =>
    from.flatMap(({ blocks }) => blocks.filter((block) => block.type === type));

  const source = configs
    .flatMap((config) =>
      blocksOf('terraform', [config]).map(({ body }) => ({
        path: config.path,
        written: body.attribute('source'),
      })),
    )
    .findLast(({ written }) => written);
  const local = source && pathOf(source.written, unit, dirname(source.path));
  const folder = local && existsSync(local) ? local : unit;
  if (source && folder !== local) gaps.push('any provider blocks in its source, which is remote or computed');

  const base = readSources(folder, env);
  const files = new Map(
    [...(base.modules[0]?.files ?? []), ...readSourceFiles(unit)].map((file) => [file.name, file]),
  );
  const generators = new Map(blocksOf('generate').map((block) => [block.labels[0], block]));
  for (const [label, block] of generators) {
    const file = generated(block, parser);
    if (file === 'unknown')
      gaps.push(`any provider blocks that generate "${label}" makes, since it is computed`);
    else if (file && !(files.has(file.name) && literalString(block.body.attribute('if_exists')) === 'skip'))
      files.set(file.name, file);
  }
  if (configs.some(({ path }) => /^generate\s*=/m.test(readOptional(path))))
    gaps.push('what its generate attribute makes');
  return {
    folder,
    sources: {
      modules: [{ key: '', folder, files: [...files.values()] }, ...base.modules.slice(1)],
      lockFile: readOptional(join(unit, '.terraform.lock.hcl')) || base.lockFile,
    },
    includes: included.map(({ path }) => path),
    gaps,
    planOnly: blocksOf('terraform')
      .flatMap(({ body }) => body.blocks('extra_arguments'))
      .flatMap(({ body, labels }) => (isPlanOnly(body) ? labels : [])),
  };
}

function isPlanOnly(body: Body): boolean {
  const [commands = '', words = ''] = ['commands', 'arguments'].map((name) => body.attribute(name)?.text);
  const hasVariables =
    words.includes('-var') || body.names.some((name) => /_var_files$|^env_vars$/.test(name));
  return hasVariables && /"plan"|_need_/.test(commands) && !commands.includes('_need_vars');
}

function generated({ body }: Block, parser: HclParser): SourceFile | 'unknown' | undefined {
  const name = literalString(body.attribute('path'));
  if (body.attribute('disable')?.text === 'true' || (name !== undefined && !isSourceName(name)))
    return undefined;
  const text = generatedText(body.attribute('contents'));
  if (name === undefined || text === undefined) return 'unknown';
  try {
    if (!name.endsWith('.json')) checkSyntax(parser, { file: name, text, line: 1 });
    return { name, text };
  } catch {
    return 'unknown';
  }
}

/** Evaluates a path. It knows only the few Terragrunt functions with which units refer to nearby files. */
function pathOf(expression: Expression | undefined, unit: string, fileFolder: string): string | undefined {
  const text = expression && evaluatePath(expression, unit, fileFolder);
  return text === undefined ? undefined : resolve(unit, text);
}

function evaluatePath(expression: Expression, unit: string, fileFolder: string): string | undefined {
  const parts = expression.parts.map((part) => evaluatePath(part, unit, fileFolder));
  if (parts.includes(undefined)) return undefined;
  if (expression.kind === 'template')
    return expression.text.slice(1, -1).replace(/\$\{[^}]*\}/g, () => parts.shift() ?? '');
  if (expression.kind !== 'call') return literalString(expression);
  const [argument] = parts;
  const repository = () => foldersAbove(unit).at(-1) ?? unit;
  const functions: Record<string, () => string | undefined> = {
    find_in_parent_folders: () =>
      parentsOf(unit)
        .map((parent) => join(parent, argument ?? UNIT_FILE))
        .find((path) => existsSync(path)),
    dirname: () => argument && dirname(argument),
    get_terragrunt_dir: () => unit,
    get_original_terragrunt_dir: () => unit,
    get_parent_terragrunt_dir: () => (fileFolder === unit ? undefined : fileFolder),
    get_repo_root: repository,
    get_path_to_repo_root: repository,
  };
  return Object.hasOwn(functions, expression.name) ? functions[expression.name]?.() : undefined;
}

const HEREDOC = /^\(<<-?(\w+)\r?\n(.*\n)\s*\1\s*\)$/s;
const INTERPOLATION = String.raw`(?<!\$)\$\{(?:[^{}]|\{[^{}]*\})*\}`;

export const PLACEHOLDER = 'from_terragrunt';

/** The contents of a `generate` block, with a placeholder for each value that Terragrunt fills in. */
function generatedText(contents: Expression | undefined): string | undefined {
  const template = HEREDOC.exec(contents?.text ?? '')?.[2];
  if (template === undefined) return literalString(contents);
  // A directive, or a value on a line of its own, may add or remove any argument.
  if (new RegExp(String.raw`(?<!%)%\{|^\s*${INTERPOLATION}\s*$`, 'm').test(template)) return undefined;
  return template
    .replace(new RegExp(`"${INTERPOLATION}"`, 'g'), `var.${PLACEHOLDER}`)
    .replace(new RegExp(INTERPOLATION, 'g'), PLACEHOLDER)
    .replace(/([$%])\1\{/g, '$1{');
}
