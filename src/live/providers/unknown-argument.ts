import type { Body } from '../../terraform/hcl/syntax.ts';
import { CONNECTION_ARGUMENTS, type Dialect, EXEC_ARGUMENTS } from './dialects.ts';

const META_ARGUMENTS = ['alias', 'version', 'for_each'];

/**
 * An argument that the provider does not have. Terraform stops checking names in an overridden block, so the
 * override would hide the user's mistake.
 */
export function unknownArgument(body: Body, dialect: Dialect): string | undefined {
  const nested = dialect.nesting === 'block' ? body.blocks('kubernetes').map((block) => block.body) : [];
  if (nested.length > 1) return 'kubernetes, given twice';
  const plugins = [body, ...nested].flatMap((owner) => owner.blocks('exec'));
  return [
    strayIn(body, [...dialect.attributes, ...META_ARGUMENTS], dialect.blocks),
    ...nested.map((inner) => strayIn(inner, CONNECTION_ARGUMENTS, ['exec'])),
    ...plugins.map((plugin) => strayIn(plugin.body, EXEC_ARGUMENTS, [])),
  ].find((name) => name !== undefined);
}

function strayIn(body: Body, attributes: readonly string[], blocks: readonly string[]): string | undefined {
  return body.names.find((name) =>
    blocks.includes(name)
      ? body.blocks(name).length === 0
      : !(attributes.includes(name) && body.attribute(name)),
  );
}
