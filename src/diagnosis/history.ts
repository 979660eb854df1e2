import type { CloudName } from '../clouds/cloud.ts';
import { principalOf } from '../clouds/eks/token.ts';
import { ALL_CLOUDS } from '../clouds/registry.ts';
import type { Diagnostic, Progress } from '../terraform/output/diagnostic.ts';
import { withoutKeys } from '../terraform/state/index.ts';
import { isAboutCluster, sourceOf } from './causes.ts';

/** A resource that gives an identity access to a cluster. */
export interface Grant {
  readonly address: string;
  /** A cloud's own grant goes by the cloud's name. A new cluster lets in whoever made it. */
  readonly kind: CloudName | 'aws-auth' | 'binding' | 'cluster';
  /** The resource's ID, which often names the identity. */
  readonly id?: string | undefined;
  /** It was changed in place, which can give access as well as take it away. */
  readonly isUpdate?: boolean | undefined;
}

/** These list their grantees or groups, and keep their identity when that list changes. No other grant's update matters. */
const LISTS_ACCESS = /(?:^|\.)(?:aws_eks_access_entry|google_\w+_iam_(?:binding|policy))\.[^.]+$/;

/** What Terraform's progress lines show of the reasons for a refusal, in a run or in a log. */
export class History {
  /** The ID of each object whose deletion began and has not ended. */
  readonly #deleting = new Map<string, string | undefined>();
  #granted: Grant[] = [];
  #removed: Grant[] = [];

  get granted(): readonly Grant[] {
    return this.#granted;
  }

  /** The objects whose deletion began and did not end. */
  get undeleted(): string[] {
    return [...this.#deleting.keys()];
  }

  get removed(): readonly Grant[] {
    return this.#removed;
  }

  get changed(): readonly Grant[] {
    return this.#granted.filter(({ isUpdate }) => isUpdate);
  }

  record({ address, action, stage, id: given }: Progress): void {
    if (action === 'read' || action === 'refresh' || action === 'import') return;
    const isDelete = action === 'delete';
    if (stage === 'started') {
      if (isDelete) this.#deleting.set(address, given);
      return;
    }
    const id = isDelete ? this.#deleting.get(address) : given;
    if (isDelete) this.#deleting.delete(address);
    const kind = grantKindOf(address);
    if (!kind) return;
    if (action === 'update') {
      const matters = kind === 'aws-auth' || kind === 'binding' || LISTS_ACCESS.test(withoutKeys(address));
      if (matters) this.#granted.push({ address, kind, id, isUpdate: true });
      return;
    }
    const isAnother = (grant: Grant) => grant.address !== address || grant.id !== id;
    this.#granted = this.#granted.filter(isAnother);
    this.#removed = this.#removed.filter(isAnother);
    if (!isDelete) this.#granted.push({ address, kind, id });
    else if (kind !== 'cluster') this.#removed.push({ address, kind, id });
  }

  /** Terraform names no resource when a deletion fails. This gives such errors the ones that were left unfinished. */
  withAddresses(errors: readonly Diagnostic[]): readonly Diagnostic[] {
    const named = new Set(errors.map(({ address }) => address));
    const unfinished = this.undeleted.filter(
      (address) => sourceOf(address) === 'kubernetes' && !named.has(address),
    );
    const bare = errors.filter((error) => error.address === null && isAboutCluster(error));
    // Among errors that differ, nothing shows which is whose.
    const areAlike = bare.every(({ summary }) => summary === bare[0]?.summary);
    if (bare.length !== unfinished.length || !areAlike) return errors;
    const addresses = new Map(bare.map((error, at) => [error, unfinished[at]]));
    return errors.map((error) => {
      const address = addresses.get(error);
      return address ? { ...error, address } : error;
    });
  }
}

export function grantKindOf(address: string): Grant['kind'] | undefined {
  const [type = '', name = ''] = withoutKeys(address).split('.').slice(-2);
  if (ALL_CLOUDS.some(({ clusterTypes }) => clusterTypes.includes(type))) return 'cluster';
  if (/^kubernetes_(?:cluster_)?role_binding(?:_v1)?$/.test(type)) return 'binding';
  const cloud = ALL_CLOUDS.find(({ grantTypes }) => grantTypes.includes(type));
  return cloud?.name ?? (/aws.?auth/.test(name) ? 'aws-auth' : undefined);
}

/** Whether a grant is for this user or principal. Undefined when its ID does not say. */
export function isGrantFor({ id = '' }: Grant, who: string | undefined): boolean | undefined {
  const grantee = /arn:[\w-]+:iam::\d+:(?:role|user)\/[^#]+|(?<=\/(?:serviceAccount|user):)[^/]+@[^/]+/.exec(
    id,
  )?.[0];
  const isComparable = who !== undefined && /^arn:|@/.test(who);
  const spelling = (name: string) => principalOf(name).id.toLowerCase();
  return grantee && isComparable ? spelling(grantee) === spelling(who) : undefined;
}

/** Whether it is one of Google's predefined roles that gives no right in a cluster, such as `roles/storage.admin`. */
export function isRoleOfOtherService(role: string): boolean {
  return /^roles\/(?!container\.|gke)\w+\./.test(role);
}

/** A cluster's answer to an identity. `who` is its principal, or else its user name. */
export interface Refusal {
  readonly status: 401 | 403;
  readonly cloud: CloudName | undefined;
  readonly who: string | undefined;
}

/** The grants that can decide whether the identity gets this refusal. */
export function grantsThatMatter(grants: readonly Grant[], { status, cloud, who }: Refusal): Grant[] {
  return grants.filter((grant) => {
    if (grant.kind === 'cluster') return true;
    if (grant.kind === 'binding') return status === 403;
    // An access entry's groups can change in place, and its principal cannot.
    if (grant.kind === 'eks' && grant.isUpdate && status === 401) return false;
    if (grant.kind === 'gke' && isRoleOfOtherService(grant.id?.replace(/^(?:folders\/)?[^/]+\//, '') ?? ''))
      return false;
    const ofCloud = grant.kind === 'aws-auth' ? 'eks' : grant.kind;
    // GKE and AKS know every identity of their cloud, so there a grant decides only rights.
    const canDecide = status === 403 || ofCloud === 'eks';
    return canDecide && (cloud ?? ofCloud) === ofCloud && isGrantFor(grant, who) !== false;
  });
}
