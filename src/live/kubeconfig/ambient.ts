/** Protects the providers that find their kubeconfig through the environment, by pointing that at a private copy. */
import { resolveUserPath } from '../../base/files/paths.ts';
import { groupBy } from '../../base/groups.ts';
import type { Protection } from '../protection/decide.ts';
import { contextOf } from '../protection/precedence.ts';
import { whyNoPlugin } from '../providers/blocks.ts';
import { type KubeconfigContext, unrenewed } from './context.ts';
import { copyFor, mayHoldToken, rivalVariable, throughCopy } from './fixed-paths.ts';
import { type Ambient, ambientOf, hasRival, type Reader, readerOf, readsBoth } from './readers.ts';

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
  for (const group of groupBy(readers, ({ ambient }) => ambient.variable).values())
    for (const [before, after] of await protectGroup(group, context)) changed.set(before, after);
  return protections.map((protection) => changed.get(protection) ?? protection);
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

  const obstacle = holding.map(({ reader }) => obstacleFor(reader, context)).find(Boolean);
  const names = holding.map(({ reader }) => reader.block.provider.key).join(', ');
  const copy = { ...copyFor(`${names}@${variable}`, paths, context), variable };
  return holding.map(({ before, reader }) => {
    const { block } = reader;
    if (before.kind === 'live')
      return [before, obstacle ? before : { ...before, copies: [...(before.copies ?? []), copy] }];
    if (reader.paths.length > 0 && !readsBoth(reader, context)) return [before, before];
    return [before, obstacle ? unrenewed(block, obstacle) : throughCopy(block, copy, [])];
  });
}

function obstacleFor(reader: Reader, context: KubeconfigContext): string | undefined {
  const variable = rivalVariable(reader, context);
  if (variable) return `${variable} would switch an exec plugin off`;
  const rival = `provider "${reader.block.provider.key}" reads that with a credential that would beat an exec plugin`;
  return whyNoPlugin(reader.block) ?? (hasRival(reader) ? rival : undefined);
}
