import type { TerraformQuery } from '../../../terraform/query/index.ts';
import { withoutKeys } from '../../../terraform/state/index.ts';
import { type Grant, grantKindOf } from '../../history.ts';

/** The grants of the configuration that state does not have, as after a destroy has removed them. */
export async function absentGrants(query: TerraformQuery): Promise<Grant[]> {
  const state = await query.state();
  if (!state) return [];
  const stored = new Set(state.map(({ address }) => withoutKeys(address)));
  return query.context.configuration.modules.flatMap((module) =>
    module.blocks('resource').flatMap(({ labels }) => {
      const address = [module.address, ...labels].filter(Boolean).join('.');
      const kind = grantKindOf(address);
      return kind && kind !== 'cluster' && !stored.has(address) ? [{ address, kind }] : [];
    }),
  );
}
