import { isSameHost } from '../../kubernetes/api.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import type { Inquiry } from './collect.ts';
import { blockOf } from './owners.ts';
import { type Inspection, inspectBlocks } from './provider.ts';

/** The resources in state that belong to this block, or to any other with the same cluster. */
export async function objectsIn(
  subject: Inspection,
  { query, protections, startedAt }: Inquiry,
): Promise<string[] | undefined> {
  const [state, inspections] = await Promise.all([
    query.state(),
    inspectBlocks(protections, query, startedAt),
  ]);
  const blocks = protections.map(({ block }) => block);
  const sharing = inspections
    .filter(({ block, access }) =>
      subject.access && access
        ? isSameHost(access.host, subject.access.host)
        : isWrittenAlike(block, subject.block),
    )
    .map(({ block }) => block);
  return state
    ?.filter(({ mode, provider }) => {
      const owner = mode === 'managed' && blockOf(provider, blocks, query.context.configuration);
      return owner && (owner === subject.block || sharing.includes(owner));
    })
    .map(({ address }) => address);
}

function isWrittenAlike(a: KubernetesBlock, b: KubernetesBlock): boolean {
  const [first, second] = [a, b].map(
    (block) => block.dialect && connectionOf(block, block.dialect).get('host')?.text,
  );
  return a.module === b.module && first !== undefined && first === second;
}
