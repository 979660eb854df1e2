/** Protects the providers that find their kubeconfig through the environment, by pointing that at a private copy. */
import { resolveUserPath } from '../../base/files/paths.ts';
import { groupBy } from '../../base/groups.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { Protection } from '../protection/decide.ts';
import { contextOf } from '../protection/precedence.ts';
import { whyNoPlugin } from '../providers/blocks.ts';
import { connectionOf } from '../providers/connection.ts';
import { unknownArgument } from '../providers/dialects.ts';
import { mayRunPrograms } from '../uses/gate.ts';
import { type KubeconfigContext, unrenewed } from './context.ts';
import {
  copyFor,
  MAY_BE_REWRITTEN,
  mayHoldToken,
  mayMissRewrite,
  protectFixedPaths,
  rivalVariable,
  throughCopy,
} from './fixed-paths.ts';
import { mentions } from './gate.ts';
import {
  type Ambient,
  ambientOf,
  hasRival,
  type Reader,
  readerOf,
  readsBoth,
  variableBeatsBlock,
} from './readers.ts';

const LIST_VARIABLE = 'KUBE_CONFIG_PATHS';

interface AmbientReader {
  readonly before: Protection;
  readonly reader: Reader;
  readonly ambient: Ambient;
}

export async function protectAmbient(
  protections: readonly Protection[],
  context: KubeconfigContext,
): Promise<Protection[]> {
  const readers = protections.flatMap((before) => {
    const reader = readerOf(before, context);
    const ambient = reader && ambientOf(reader, context);
    return reader && ambient ? [{ before, reader, ambient }] : [];
  });
  const changed = new Map<Protection, Protection>();
  for (const group of groupBy(asLists(readers, protections), ({ ambient }) => ambient.variable).values())
    for (const [before, after] of await protectGroup(group, context)) changed.set(before, after);
  return protections.map((protection) => changed.get(protection) ?? protection);
}

/** helm 3 prefers KUBE_CONFIG_PATHS to any other path, and a list allows a partial copy. So use it where no block has a path. */
function asLists(
  readers: readonly AmbientReader[],
  protections: readonly Protection[],
): readonly AmbientReader[] {
  const hasPath = ({ block }: Protection) =>
    block.dialect?.pathsVariableWins &&
    (['config_path', 'config_paths'].some(connectionOf(block, block.dialect).get) ||
      expressionsIn(block.provider.body).some(({ text }) => text.includes('config_path')));
  if (protections.some(hasPath)) return readers;
  return readers.map((each) =>
    each.reader.dialect.pathsVariableWins
      ? { ...each, ambient: { ...each.ambient, variable: LIST_VARIABLE } }
      : each,
  );
}

/** All readers of a variable get the copy or none does, so it must suit each of them. */
async function protectGroup(
  group: readonly [AmbientReader, ...AmbientReader[]],
  context: KubeconfigContext,
): Promise<(readonly [Protection, Protection])[]> {
  const { variable, paths: written } = group[0].ambient;
  const paths = written.map((path) => resolveUserPath(path, context.folder, context.env));
  const holding: AmbientReader[] = [];
  for (const each of group) {
    const { get } = each.reader.connection;
    const hasOwnToken = get('token') || context.env.KUBE_TOKEN;
    if (!hasOwnToken && (await mayHoldToken(paths, contextOf(get, context.env), context))) holding.push(each);
  }
  if (holding.length === 0) return [];

  const isPartial = variable === LIST_VARIABLE && group.every(({ reader }) => reader.dialect.hidesNamesakes);
  const rival = holding.map(({ reader }) => obstacleFor(reader, isPartial, context)).find(Boolean);
  // A program that is given the variable would write to the copy, or keep it.
  const isSeen =
    context.env[variable] !== undefined && mayRunPrograms({ ...context.configuration, lockFile: '' });
  if (
    isSeen &&
    !rival &&
    variable === 'KUBE_CONFIG_PATH' &&
    holding.every((each) => takesPath(each, context))
  ) {
    const named = holding.map(
      async ({ before, reader }) =>
        [before, await protectFixedPaths(reader, paths, before, context)] as const,
    );
    return Promise.all(named);
  }
  const isUsed = isSeen && mentions(context.configuration, new RegExp(`\\$\\{?${variable}\\b`));
  const obstacle = rival ?? (isUsed ? `a program that the run starts uses ${variable} too` : undefined);
  const names = holding.map(({ reader }) => reader.block.provider.key).join(', ');
  const copy = { ...copyFor(`${names}@${variable}`, paths, isPartial, context), variable };
  return holding.map(({ before, reader }) => {
    const { block } = reader;
    if (before.kind === 'live')
      return [before, obstacle ? before : { ...before, copies: [...(before.copies ?? []), copy] }];
    if (reader.paths.length > 0 && !readsBoth(reader, context)) return [before, before];
    return [before, obstacle ? unrenewed(block, obstacle) : throughCopy(block, copy, [])];
  });
}

/** Whether an override can give the block a `config_path`, so that the variable need not change. */
function takesPath({ before, reader }: AmbientReader, context: KubeconfigContext): boolean {
  const { block, dialect, connection, paths } = reader;
  const hasPlace =
    !block.isImplicit &&
    block.module.key === '' &&
    (dialect.nesting === 'none' || connection.container !== undefined);
  return (
    before.kind === 'unneeded' &&
    hasPlace &&
    paths.length === 0 &&
    !variableBeatsBlock(reader, context) &&
    !unknownArgument(block.provider.body, dialect)
  );
}

function obstacleFor(reader: Reader, isPartial: boolean, context: KubeconfigContext): string | undefined {
  if (!isPartial && mayMissRewrite(reader, context)) return MAY_BE_REWRITTEN;
  const variable = rivalVariable(reader, context);
  if (variable) return `${variable} would switch an exec plugin off`;
  const rival = `provider "${reader.block.provider.key}" reads that with a credential that would beat an exec plugin`;
  return whyNoPlugin(reader.block) ?? (hasRival(reader) ? rival : undefined);
}
