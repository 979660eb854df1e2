import { clusterUrl } from '../../../base/http/url.ts';
import { hostOrigins } from '../../../diagnosis/evidence/cloud-target.ts';
import { dataSourcesOf } from '../../../diagnosis/evidence/owners.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import type { Configuration } from '../../../terraform/config/index.ts';
import { movedAddress } from '../../../terraform/config/refactoring.ts';
import { addressOf, isResource, upstreamOf } from '../../../terraform/config/trace.ts';
import { type StateObject, withoutKeys } from '../../../terraform/state/index.ts';
import type { PlannedActions } from '../planned-actions.ts';
import type { Fault } from './answers.ts';
import { unconfigured } from './look-up.ts';

/** The resources that a provider block's host comes from, and what a plan means for that host. */
export class HostSources {
  /** The data sources and the managed resources, without keys, for a targeted plan. */
  readonly targets: readonly string[];
  /** The instances in the state that hold the host: a cluster, or whatever stands before one. */
  readonly instances: readonly string[];
  readonly #stored: readonly string[];
  readonly #data: readonly string[];
  readonly #managed: readonly string[];

  constructor(
    block: KubernetesBlock,
    configuration: Configuration,
    state: readonly StateObject[],
    /** As the state has it. Undefined when it cannot be evaluated. */
    private readonly host: string | undefined,
  ) {
    const connection = block.dialect && connectionOf(block, block.dialect);
    const places = ['host', 'config_path'].flatMap((name) => connection?.get(name) ?? []);
    const behind = upstreamOf(places, block.module, configuration).filter(isResource);
    const origins = [
      ...hostOrigins(block, configuration),
      ...behind.filter((it) => isCluster(addressOf(it))),
    ];
    this.#managed = [...new Set(origins.filter(({ mode }) => mode === 'resource').map(addressOf))];
    this.#data = dataSourcesOf([block], configuration);
    this.targets = [...this.#data, ...this.#managed];
    const stored = state.map((object) => ({
      ...object,
      address: movedAddress(object.address, configuration),
    }));
    const sources = stored.filter(({ address }) => this.#managed.includes(withoutKeys(address)));
    this.#stored = sources.map(({ address }) => address);
    this.instances = holdersOf(host, sources);
  }

  /** Whether the plan gives the block a new cluster, in which its releases are rightly installed again. */
  areReplacedBy(plan: PlannedActions): boolean {
    // A cluster in the state that is to be created is not new: its provider did not find it, as in a wrong account.
    const isNew = (address: string) => isCluster(address) && this.#managed.includes(withoutKeys(address));
    const isUnbuilt = this.host === undefined && !this.#lostBy(plan) && plan.addresses('create').some(isNew);
    return isUnbuilt || this.instances.some((address) => plan.of(address) === 'replace');
  }

  /** Whether the plan may give the block another host. A cluster keeps its own through an update. */
  areChangedBy(plan: PlannedActions): boolean {
    return (
      this.areReplacedBy(plan) || this.instances.some((it) => !isCluster(it) && plan.of(it) === 'update')
    );
  }

  /** Set when the plan shows why the provider had no host, or no token, while it refreshed. */
  faultIn(plan: PlannedActions): Fault | undefined {
    const lost = this.#lostBy(plan);
    if (lost)
      return unconfigured(
        `Terraform no longer finds ${lost}. Check the account and the region that you run in`,
      );
    const advice = 'first, with -target, or add -refresh=false';
    const deferred = plan.addresses('read').find((address) => this.#data.includes(withoutKeys(address)));
    if (deferred)
      return unconfigured(`${deferred} is not read until apply. Apply what that waits for ${advice}`);
    const isUnstored = (address: string) =>
      this.host === undefined && this.#managed.includes(withoutKeys(address));
    const changed =
      this.instances.find((address) => plan.of(address) === 'update') ??
      plan.addresses('create').find(isUnstored);
    return changed === undefined
      ? undefined
      : unconfigured(`its host is not known until ${changed} is applied. Apply that ${advice}`);
  }

  #lostBy(plan: PlannedActions): string | undefined {
    const suspects = this.host === undefined ? this.#stored : this.instances;
    return suspects.find((address) => ['create', 'gone'].includes(plan.of(address) ?? ''));
  }
}

/** Any cloud's, and `kind_cluster` too. */
export function isCluster(address: string): boolean {
  return /_cluster\.[^.]+$/.test(withoutKeys(address));
}

/** Of several instances, only those whose attributes name the host can be its source. */
function holdersOf(host: string | undefined, instances: readonly StateObject[]): string[] {
  const url = host === undefined ? undefined : clusterUrl(host);
  const naming = (name: string | undefined) =>
    instances.filter(({ attributes }) => name && JSON.stringify(attributes ?? '').includes(name));
  const found =
    instances.length === 1
      ? instances
      : [naming(url?.host), naming(url?.hostname)].find(({ length }) => length > 0);
  return (found ?? []).map(({ address }) => address);
}
