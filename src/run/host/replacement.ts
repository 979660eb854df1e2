// Judges a plan that replaces a cluster and has succeeded. One that has failed is the diagnosis's to explain.
import { replacementSteps } from '../../diagnosis/advice/replacement.ts';
import { commandValues } from '../../diagnosis/evidence/command-values.ts';
import { blockOf, resourceAt } from '../../diagnosis/evidence/owners.ts';
import { describeBlock, type KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { planState } from '../../terraform/plan/archive.ts';
import { isReplacement, whyReplaced } from '../../terraform/plan/replacement.ts';
import { showSavedPlan } from '../../terraform/plan/saved-plan.ts';
import { TerraformQuery } from '../../terraform/query/index.ts';
import { type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { GuardError } from '../guard-error.ts';
import type { PlannedActions } from '../helm/planned-actions.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { clusterOrigins, instancesOf, isClusterAddress, managersOf, typeOf } from './clusters.ts';
import type { StoredHosts } from './stored-hosts.ts';

/** A replacement whose apply would fail, or leave the state wrong, once the old cluster is gone. */
export interface DoomedReplacement {
  readonly cluster: string;
  readonly why: string;
}

/** These change an object that a new cluster has too. */
const PATCHES = /^kubernetes_(?:annotations|labels|env|node_taint|default_service_account|\w+_data$)/;

export class ReplacementCheck {
  readonly #query: TerraformQuery;

  constructor(
    private readonly run: Run,
    private readonly prepared: PreparedRun,
    private readonly configuration: Configuration,
    private readonly plan: PlannedActions,
  ) {
    const { invocation, env, loaded } = prepared;
    this.#query = new TerraformQuery({ ...run, env, invocation, configuration, plan: loaded.plan });
  }

  async findDoomed(storedHosts: StoredHosts | undefined): Promise<DoomedReplacement | undefined> {
    const { plan, prepared, configuration } = this;
    const isReplaced = (address: string) => plan.of(address) === 'replace';
    for (const { block, clusters } of storedHosts?.hosts ?? []) {
      const cluster = clusters.find(isReplaced);
      if (cluster) return { cluster, why: `${describeBlock(block)} has planned with the old cluster's host` };
    }
    const blocks = prepared.overrides.protections.map(({ block }) => block);
    const changed = plan.addresses('create', 'update', 'replace').flatMap((address) => {
      const block = isClusterAddress(address) ? undefined : blockOf(address, blocks, configuration);
      return block ? { address, block } : [];
    });
    if (changed.length === 0) return undefined;
    const archive = prepared.loaded.plan?.archive;
    const state = (archive ? planState(archive) : await this.#query.state()) ?? [];
    for (const { address, block } of changed) {
      const { cluster, isStale } = this.#replacedClusterOf(block, state) ?? {};
      if (cluster && isStale)
        return {
          cluster,
          why: `${describeBlock(block)} has read the old cluster's host, and would send ${address} there`,
        };
      if (cluster && plan.of(address) === 'update' && this.#mustExist(address))
        return { cluster, why: `the plan would then update ${address}, which the new cluster does not have` };
    }
    return undefined;
  }

  /** What is replaced, why, what would go wrong, and the steps that work. */
  async explain({ cluster, why }: DoomedReplacement, outcome: string): Promise<GuardError> {
    const { run, prepared } = this;
    const { invocation, loaded } = prepared;
    const changes = loaded.plan
      ? (await showSavedPlan(run.tool, invocation, loaded.plan))?.resource_changes
      : (await this.#query.preview([withoutKeys(cluster)]))?.changes;
    const change = changes?.find(
      (each) => isReplacement(each) && withoutKeys(each.address) === withoutKeys(cluster),
    );
    const [address, reason] = [change?.address ?? cluster, change && whyReplaced(change)];
    const explanation = `${address} is being replaced${reason ? `, because ${reason}` : ''}`;
    const steps = replacementSteps({ address }, commandValues(run, invocation));
    const message = [
      `${explanation}, and this plan cannot be applied in one run: ${why}. ${outcome}`,
      ...steps.flatMap(({ text, commands = [] }) => [text, ...commands.map((command) => `  ${command}`)]),
    ].join('\n');
    const summary = 'invalid configuration: no server found for cluster';
    return { message, explanation, diagnostic: { severity: 'error', summary, detail: '', address } };
  }

  /** Of several instances, the configuration alone does not say which one is the block's. */
  #replacedClusterOf(block: KubernetesBlock, state: readonly StateObject[]) {
    const found = clusterOrigins(block, this.configuration, ['host']).flatMap((origin) =>
      instancesOf(origin, state),
    );
    const [stored] = found;
    if (!stored || found.length > 1) return undefined;
    const cluster = managersOf(stored, state).find(({ address }) => this.plan.of(address) === 'replace');
    return {
      cluster: cluster?.address,
      isStale: stored.mode === 'data' && this.plan.of(stored.address) !== 'read',
    };
  }

  /** Whether an update of the resource fails when its object is missing. kubectl's applies it anew. */
  #mustExist(address: string): boolean {
    const type = typeOf(address);
    if (type !== 'helm_release') return type.startsWith('kubernetes_') && !PATCHES.test(type);
    return !resourceAt(address, this.configuration)?.block.body.names.includes('upgrade_install');
  }
}
