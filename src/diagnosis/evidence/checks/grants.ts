// Finds the access that a configuration gives an identity and that does not exist, as after a destroy that failed.
import { cached } from '../../../base/cached.ts';
import { orUndefined } from '../../../base/errors.ts';
import { isRecord } from '../../../base/json.ts';
import { principalOf } from '../../../clouds/eks/token.ts';
import { ALL_CLOUDS } from '../../../clouds/registry.ts';
import type { ResourceChange } from '../../../terraform/plan/json.ts';
import type { TerraformQuery } from '../../../terraform/query/index.ts';
import { withoutKeys } from '../../../terraform/state/index.ts';
import { type Grant, grantKindOf, isRoleOfOtherService } from '../../history.ts';

const MENTIONS = [...ALL_CLOUDS.flatMap(({ grantTypes }) => grantTypes), 'auth'];
const MODULE_PATH = /^(?:module\.[^.[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*/;

const creations = new WeakMap<TerraformQuery, Promise<ResourceChange[]>>();

/** The grants that a plan would create for this principal. `cluster` is the name of the cluster that refuses it. */
export async function missingGrantsOf(
  principal: string,
  cluster: string | undefined,
  query: TerraformQuery,
): Promise<Grant[]> {
  const changes = await cached(creations, query, () => grantsToCreate(query));
  return changes.flatMap(({ address, change: { after } }) => {
    const kind = grantKindOf(address);
    return kind && kind !== 'cluster' && givesAccess(after, principal, cluster) ? { address, kind } : [];
  });
}

async function grantsToCreate(query: TerraformQuery): Promise<ResourceChange[]> {
  const { configuration } = query.context;
  const stored = ((await query.state()) ?? []).map(({ address }) => address);
  const modulePaths = new Set(stored.map((address) => MODULE_PATH.exec(address)?.[0] ?? ''));
  const declared = configuration.modules
    .filter((module) => module.key === '' || configuration.callerOf(module))
    .flatMap((module) => {
      const path = module.address && `${module.address}.`;
      // Without the key of its module's instance, a target matches nothing.
      const paths = [path, ...[...modulePaths].filter((each) => withoutKeys(each) === path)];
      const blocks = MENTIONS.flatMap((word) => orUndefined(() => module.blocks('resource', word)) ?? []);
      return blocks.flatMap(({ labels }) => paths.map((each) => each + labels.join('.')));
    });
  const ofKinds = (kinds: readonly string[]) =>
    [...new Set(declared)].filter((address) => kinds.includes(grantKindOf(address) ?? ''));
  // A plan of aws-auth fails if it has anything to refresh in the cluster, and must not take the others with it.
  const groups = [
    ofKinds(ALL_CLOUDS.map(({ name }) => name)),
    ofKinds(['aws-auth']).filter((address) => !stored.map(withoutKeys).includes(withoutKeys(address))),
  ];
  const previews = await Promise.all(groups.map((targets) => targets.length > 0 && query.preview(targets)));
  return previews
    .flatMap((preview) => (preview ? preview.changes : []))
    .filter(({ change }) => change.actions.join() === 'create');
}

/** Each kind of grant names its grantee in an argument of its own, and aws-auth in YAML. */
function givesAccess(values: unknown, principal: string, cluster: string | undefined): boolean {
  if (!isRecord(values)) return false;
  const { cluster_name: ofCluster, role, role_definition_name: azureRole } = values;
  if (cluster && typeof ofCluster === 'string' && ofCluster !== cluster) return false;
  if (typeof role === 'string' && isRoleOfOtherService(role)) return false;
  if (typeof azureRole === 'string' && !/Kubernetes|AKS/i.test(azureRole)) return false;
  const spelling = (name: string) =>
    principalOf(name.replace(/^(?:serviceAccount|user):/, '')).id.toLowerCase();
  const wanted = spelling(/object ID ([\w-]+)/.exec(principal)?.[1] ?? principal);
  return JSON.stringify(values)
    .split(/\\.|[^\w@.:/+=,-]/)
    .some((word) => spelling(word) === wanted);
}
