import { describeBlock, type KubernetesBlock } from '../live/blocks.ts';
import { destroys, flagsNamed, type Invocation, isOn } from '../terraform/arguments.ts';
import { effectiveChanges, type PlanJson, showPlan } from '../terraform/plan-json.ts';
import { planState } from '../terraform/saved-plan.ts';
import { readState, type StateObject, withoutKeys } from '../terraform/state.ts';
import type { Run } from './context.ts';
import { HelmWatch, isDeadNow, type Stakes } from './helm-watch.ts';
import { blockOf } from './owners.ts';
import type { Stage } from './stage.ts';
import { tokenDeath } from './token-death.ts';

/** A release in state whose helm 3 block has no live credentials. */
export interface ExposedRelease extends StateObject {
  readonly block: KubernetesBlock;
}

export async function releasesOf(
  run: Run,
  { invocation, subject, shield }: Stage,
  blocks: readonly KubernetesBlock[],
): Promise<ExposedRelease[]> {
  const { plan, configuration } = subject;
  const state = plan?.archive ? planState(plan.archive) : await readState(run.tool, invocation, run.folder);
  const known = shield.protections.map(({ block }) => block);
  return (state ?? [])
    .filter(({ type }) => type === 'helm_release')
    .flatMap((release) => {
      const block = configuration && blockOf(release.provider, known, configuration);
      return block && blocks.includes(block) ? [{ ...release, block }] : [];
    });
}

/** Whether a refresh could drop a release. `-target` also refreshes all that a data source depends on. */
export async function endangersReleases(
  run: Run,
  stage: Stage,
  exposed: readonly ExposedRelease[],
): Promise<boolean> {
  const flags = flagsNamed(stage.invocation, 'var', 'var-file', 'state');
  const invocation = { ...stage.invocation, command: 'refresh', flags, operands: [] };
  for (const block of new Set(exposed.map((release) => release.block))) {
    const death = await tokenDeath(run, { ...stage, invocation }, block, []);
    if (death && isDeadNow(death)) return true;
  }
  return false;
}

/** A watch for each block that has releases at stake, and a token whose death can be foreseen. */
export async function watchHelm(
  run: Run,
  stage: Stage,
  exposed: readonly ExposedRelease[],
): Promise<HelmWatch[]> {
  const { invocation } = stage;
  const { plan } = stage.subject;
  const shown = plan && (await showPlan(run.tool, invocation, plan.path));
  // An encrypted plan may hold an override that tfauth cannot see, and `--live` says that it does.
  const mayBeLive = plan?.isEncrypted === true && run.settings.live === true;

  const watches: HelmWatch[] = [];
  for (const block of new Set(exposed.map((release) => release.block))) {
    const releases = exposed.filter((release) => release.block === block).map(({ address }) => address);
    const stakes = plan ? planStakes(releases, shown) : commandStakes(releases, invocation);
    if (stakes.releases.length === 0) continue;
    const death = await tokenDeath(run, stage, block, deferredReads(shown));
    if (!death) continue;
    watches.push(
      new HelmWatch({
        ...stakes,
        ...(mayBeLive && { deletions: [] }),
        label: describeBlock(block),
        death,
        interrupt: () => mayBeLive || run.tool.relay.interrupt(),
        wasServed: () => run.keeper.contacts.some((contact) => contact.block === block && contact.served),
      }),
    );
  }
  return watches;
}

export function commandStakes(releases: readonly string[], invocation: Invocation): Stakes {
  const targets = flagsNamed(invocation, 'target').map(({ value = '' }) => value);
  const isTargeted = (address: string) =>
    targets.some((target) => [`${target}.`, `${target}[`].some((start) => `${address}.`.startsWith(start)));
  const isUnclear = flagsNamed(invocation, 'exclude', 'exclude-file', 'target-file').length > 0;
  const certain = isUnclear ? [] : targets.length > 0 ? releases.filter(isTargeted) : releases;
  const applies = ['apply', 'destroy'].includes(invocation.command);
  return {
    releases,
    refreshes: isOn(invocation, 'refresh', true) ? certain : [],
    deletions: applies && destroys(invocation) ? certain : [],
    applies,
  };
}

/** A saved plan is not refreshed. Where it cannot be shown, any release may be one that it deletes. */
export function planStakes(releases: readonly string[], plan: PlanJson | undefined): Stakes {
  const deletions = (plan ? effectiveChanges(plan) : [])
    .filter(({ address, change }) => releases.includes(address) && change.actions.includes('delete'))
    .map(({ address }) => address);
  return { releases: plan ? deletions : releases, refreshes: [], deletions, applies: false };
}

function deferredReads(plan: PlanJson | undefined): string[] {
  return (plan?.resource_changes ?? [])
    .filter(({ change }) => change.actions.includes('read'))
    .map(({ address }) => withoutKeys(address));
}
