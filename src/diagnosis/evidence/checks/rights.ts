import { isRecord } from '../../../base/json.ts';
import { hasRightsIn } from '../../../kubernetes/rights.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { expressionsIn } from '../../../terraform/hcl/syntax.ts';
import type { TerraformQuery } from '../../../terraform/query/index.ts';
import type { ClusterLogin } from '../credential.ts';
import { blockOf, resourcesOf } from '../owners.ts';

const MAX_NAMESPACES = 20;
const NAMESPACE_IN_MANIFEST = /\bnamespace"?\s*[:=]\s*"?([a-z0-9-]+)(?=["\s,}]|\\n|$)/;

/**
 * The namespaces of the block's resources, if the cluster gives the identity no right in any of them. An identity may
 * have rights in one namespace alone, so without a namespace that the block is sure to use, nothing is established.
 */
export async function namespacesWithoutRights(
  block: KubernetesBlock,
  { access, token }: ClusterLogin,
  blocks: readonly KubernetesBlock[],
  query: TerraformQuery,
): Promise<string[] | undefined> {
  if (!access || (await hasRightsIn(access, token, 'default')) !== false) return undefined;
  const [stored, configured] = await Promise.all([
    storedNamespaces(block, blocks, query),
    configuredNamespaces(block, blocks, query),
  ]);
  const known = [...new Set([...stored, ...configured])].filter((name) => name !== undefined);
  if (known.length === 0) return undefined;
  const asked = known.slice(0, MAX_NAMESPACES);
  const answers = await Promise.all(asked.map((name) => hasRightsIn(access, token, name)));
  return answers.every((hasRights) => hasRights === false) ? asked : undefined;
}

async function storedNamespaces(
  block: KubernetesBlock,
  blocks: readonly KubernetesBlock[],
  query: TerraformQuery,
) {
  return ((await query.state()) ?? [])
    .filter(({ provider }) => blockOf(provider, blocks, query.context.configuration) === block)
    .flatMap(({ attributes }) => (isRecord(attributes) ? [attributes, attributes.metadata].flat() : []))
    .flatMap((holder) => (isRecord(holder) && holder.namespace ? [String(holder.namespace)] : []));
}

/** One for each resource: undefined where it cannot be evaluated, and `default` where the resource names none. */
function configuredNamespaces(
  block: KubernetesBlock,
  blocks: readonly KubernetesBlock[],
  query: TerraformQuery,
) {
  const namespaces = resourcesOf(block, blocks, query.context.configuration).map(async (resource) => {
    const { body, labels } = resource.block;
    if (labels[0]?.endsWith('_manifest'))
      return NAMESPACE_IN_MANIFEST.exec(
        expressionsIn(body)
          .map(({ text }) => text)
          .join('\n'),
      )?.[1];
    const written = (body.blocks('metadata')[0]?.body ?? body).attribute('namespace');
    const name = written ? (await query.value(written.text, { module: resource.module }))?.value : 'default';
    return typeof name === 'string' ? name || 'default' : undefined;
  });
  return Promise.all(namespaces);
}
