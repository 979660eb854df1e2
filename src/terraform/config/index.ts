import { resolve } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { loadParser } from '../hcl/parser.ts';
import { type Block, constantValue, literalString, UnreadableConfiguration } from '../hcl/syntax.ts';
import type { Flavour } from '../version.ts';
import { loadedBy, readSourceFiles, type SourceFile, SourceTexts } from './files.ts';
import { installedModules, lockedVersions, type ModuleRecord, readLockFile } from './manifest.ts';
import { Module } from './module.ts';

/** A configuration's files, from a folder or from a saved plan. The root module comes first. */
export interface Sources {
  readonly modules: readonly (ModuleRecord & { readonly files: readonly SourceFile[] })[];
  readonly lockFile: string;
}

export interface Caller {
  readonly module: Module;
  readonly call: Block;
}

export interface Configuration {
  readonly root: Module;
  readonly modules: readonly Module[];
  /** Versions by `namespace/type`, where the lock file has them. */
  readonly providerVersions: ReadonlyMap<string, string>;
  /** The module that calls this one, and the `module` block that does it. */
  callerOf(module: Module): Caller | undefined;
  childOf(module: Module, name: string): Module | undefined;
}

const MAX_MODULE_DEPTH = 32;

/** The root module and the modules that `init` installed for it. */
export function readSources(root: string, env: Environment): Sources {
  const texts = new SourceTexts();
  const children = installedModules(root, env).flatMap((record) => {
    try {
      return [{ ...record, files: readSourceFiles(record.folder, texts) }];
    } catch (error) {
      // The manifest keeps modules that the configuration has since dropped.
      if (error instanceof UnreadableConfiguration && error.message.startsWith('ENOENT')) return [];
      throw error;
    }
  });
  return {
    modules: [{ key: '', folder: root, files: readSourceFiles(root, texts) }, ...children],
    lockFile: readLockFile(root, env),
  };
}

export async function parseConfiguration(sources: Sources, flavour: Flavour): Promise<Configuration> {
  const parser = await loadParser();
  const modules = sources.modules.map(({ key, folder, files }) => {
    return new Module(key, folder, loadedBy(flavour, files), parser);
  });
  const byKey = new Map(modules.map((module) => [module.key, module]));
  return {
    root: byKey.get('') ?? new Module('', '.', [], parser),
    modules,
    providerVersions: lockedVersions(sources.lockFile),
    childOf: (module, name) => byKey.get(childKey(module, name)),
    callerOf({ key }) {
      const path = key.split('.');
      const module = key === '' ? undefined : byKey.get(path.slice(0, -1).join('.'));
      const call = module?.block('module', path.at(-1) ?? '');
      return module && call && { module, call };
    },
  };
}

/** Adds the local modules that `init` has not recorded yet, for reading a folder as it was checked out. */
export async function withLocalModules(
  sources: Sources,
  flavour: Flavour,
  depth = 0,
  texts = new SourceTexts(),
): Promise<Sources> {
  if (depth > MAX_MODULE_DEPTH) {
    throw new UnreadableConfiguration(`modules nest more than ${MAX_MODULE_DEPTH} levels deep`);
  }
  const configuration = await parseConfiguration(sources, flavour);
  const found = configuration.modules.flatMap((module) =>
    module.blocks('module').flatMap(({ labels: [name = ''], body }) => {
      const source = literalString(body.attribute('source')) ?? '';
      if (configuration.childOf(module, name) || !/^\.\.?[/\\]/.test(source)) return [];
      const folder = resolvePath(module.folder, source);
      const ancestors = [module, ...callersOf(module, configuration).map((caller) => caller.module)];
      if (ancestors.some((each) => resolve(each.folder) === folder)) {
        throw new UnreadableConfiguration(`the module "${childKey(module, name)}" calls itself`);
      }
      return [{ key: childKey(module, name), folder, files: readSourceFiles(folder, texts) }];
    }),
  );
  if (found.length === 0) return sources;
  return withLocalModules({ ...sources, modules: [...sources.modules, ...found] }, flavour, depth + 1, texts);
}

/** A module's callers, from the nearest up to the root. */
export function callersOf(module: Module, configuration: Configuration): Caller[] {
  const caller = configuration.callerOf(module);
  return caller ? [caller, ...callersOf(caller.module, configuration)] : [];
}

function childKey(module: Module, name: string): string {
  return module.key === '' ? name : `${module.key}.${name}`;
}

/** Whether a root variable is ephemeral, so that no saved plan has its value. */
export function isEphemeral(name: string, configuration: Configuration | undefined): boolean {
  const ephemeral = configuration?.root.block('variable', name)?.body.attribute('ephemeral');
  return Boolean(ephemeral && constantValue(ephemeral)?.value);
}
