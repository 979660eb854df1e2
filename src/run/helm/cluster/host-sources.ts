import { clusterUrl } from '../../../base/http/url.ts';
import { hostOrigins } from '../../../diagnosis/evidence/cloud-target.ts';
import { dataSourcesOf, resourceAt, sourcesOfBlocks } from '../../../diagnosis/evidence/owners.ts';
import type { KubernetesBlock } from '../../../live/providers/blocks.ts';
import { connectionOf } from '../../../live/providers/connection.ts';
import type { Configuration } from '../../../terraform/config/index.ts';
import { movedAddress } from '../../../terraform/config/refactoring.ts';
import { addressOf, isResource, upstreamOf } from '../../../terraform/config/trace.ts';
import type { ResourceChange } from '../../../terraform/plan/json.ts';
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
  /** The managed resources, without keys, that give the block's other arguments, such as its token. */
  readonly others: readonly string[];
  /** Those of the instances that only pass a host on, as a `time_sleep` behind a cluster does. */
  readonly #relays: readonly StateObject[];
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
    this.#relays = sources.filter(
      ({ address }) => this.instances.includes(address) && isRelay(address, configuration),
    );
    this.others = sourcesOfBlocks([block], configuration, ['resource']).filter(
      (address) => !this.#managed.includes(address) && !isCluster(address),
    );
  }

  /** Whether all that the plan replaces only passes the host on, so that the cluster may well stay. */
  areOnlyRelaysReplacedBy(plan: PlannedActions): boolean {
    const replaced = this.instances.filter((address) => plan.of(address) === 'replace');
    const clusters = plan.addresses('replace').map(withoutKeys).filter(isCluster);
    const isMereRelay = (address: string) =>
      this.#relays.some(
        (it) => it.address === address && !it.dependencies?.some((each) => clusters.includes(each)),
      );
    return replaced.length > 0 && replaced.every(isMereRelay);
  }

  /** Whether each instance is planned to hold the same host as before. */
  keepHostThrough(changes: readonly ResourceChange[]): boolean {
    const host = clusterUrl(this.host ?? '')?.host;
    const namesHost = ({ change }: ResourceChange) =>
      JSON.stringify(change.after ?? '')
        .split(/["/]/)
        .some((part) => part === host || part === `${host}:443`);
    return this.instances.every((address) => changes.some((it) => it.address === address && namesHost(it)));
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
      this.instances.find((address) => ['update', 'replace'].includes(plan.of(address) ?? '')) ??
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

/** These types make nothing, unless a provisioner does. */
function isRelay(address: string, configuration: Configuration): boolean {
  const { labels: [type = ''] = [], body } = resourceAt(address, configuration)?.block ?? {};
  return /^(?:time_\w+|terraform_data|null_resource)$/.test(type) && !body?.names.includes('provisioner');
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
