import { formatDuration, SECOND } from '../base/duration.ts';
import { TfauthError } from '../base/errors.ts';
import type { Progress } from '../diagnosis/diagnostic.ts';
import { describeBlock, type KubernetesBlock } from '../live/blocks.ts';
import { destroys, flagsNamed } from '../terraform/arguments.ts';
import { effectiveChanges, showPlan } from '../terraform/plan-json.ts';
import { memberText } from '../terraform/saved-plan.ts';
import { parseState, readState, withoutKeys } from '../terraform/state.ts';
import type { Run } from './context.ts';
import { blockOf } from './owners.ts';
import type { Stage } from './stage.ts';
import { tokenDeath } from './token-death.ts';

/** Guards the releases of a helm 3 block that has no plugin to stop it. */
export interface HelmWatch {
  progress(progress: Progress): void;
  /** Ends the watch, and says what went wrong if the token died under it. */
  finish(): string | undefined;
}

const ADVICE = 'Get a new token, or let tfauth renew it with live credentials, and run the command again.';
/** setTimeout fires at once beyond this. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Throws when the token is dead already and releases are at stake. */
export async function watchHelm(
  run: Run,
  stage: Stage,
  block: KubernetesBlock,
): Promise<HelmWatch | undefined> {
  const { releases, deletions } = await releasesAtStake(run, stage, block);
  const diesAt = releases.length > 0 ? await tokenDeath(run, stage, block) : undefined;
  if (diesAt === undefined) return undefined;
  const label = describeBlock(block);
  if (diesAt <= Date.now()) {
    const when = diesAt > 0 ? `died ${formatDuration(Date.now() - diesAt)} ago` : 'is dead';
    throw new TfauthError(
      `the token of ${label} ${when}, and helm would take ${releases[0]} to be gone. Nothing was run.\n${ADVICE}`,
    );
  }
  const pending = new Set(deletions);
  const doubtful: string[] = [];
  let hasInterrupted = false;
  const timer = setTimeout(
    () => {
      hasInterrupted = pending.size > 0;
      if (hasInterrupted) run.tool.relay.interrupt();
    },
    Math.min(diesAt - Date.now() - SECOND, LONGEST_TIMER),
  ).unref();
  return {
    progress({ address, action, stage: step }) {
      if (action === 'delete') pending.delete(address);
      const isSwallowed = (action === 'delete' && step === 'completed') || action === 'refresh';
      if (isSwallowed && Date.now() > diesAt && releases.includes(address)) doubtful.push(address);
    },
    finish() {
      clearTimeout(timer);
      if (doubtful.length > 0) {
        return `the token of ${label} died in mid-run, after which helm reports a release as gone whether or not it is.\nCheck ${[...new Set(doubtful)].join(', ')} with \`helm list --all-namespaces\`, and import each one that is still there.`;
      }
      return hasInterrupted
        ? `tfauth interrupted the run as the token of ${label} died, before helm could drop ${[...pending][0] ?? 'a release'} from state and leave it running.\n${ADVICE}`
        : undefined;
    },
  };
}

async function releasesAtStake(run: Run, { invocation, subject, shield }: Stage, block: KubernetesBlock) {
  const { plan, configuration } = subject;
  const blocks = shield.protections.map((protection) => protection.block);
  const state = plan?.archive
    ? parseState(memberText(plan.archive, 'tfstate'))
    : await readState(run.tool, invocation, run.folder);
  const owned = (state ?? [])
    .filter(
      ({ type, provider }) =>
        type === 'helm_release' && configuration && blockOf(provider, blocks, configuration) === block,
    )
    .map(({ address }) => address);
  if (plan) {
    const shown = owned.length > 0 ? await showPlan(run.tool, invocation, plan.path) : undefined;
    const changes = (shown ? effectiveChanges(shown) : []).filter(({ address }) => owned.includes(address));
    const deletions = changes
      .filter(({ change }) => change.actions.includes('delete'))
      .map(({ address }) => address);
    return { releases: deletions, deletions };
  }
  const targets = flagsNamed(invocation, 'target').map(({ value = '' }) => withoutKeys(value));
  const isTargeted = (address: string) =>
    targets.some((target) => `${withoutKeys(address)}.`.startsWith(`${target}.`));
  const releases = targets.length > 0 ? owned.filter(isTargeted) : owned;
  const isCertain =
    invocation.command !== 'plan' && destroys(invocation) && flagsNamed(invocation, 'exclude').length === 0;
  return { releases, deletions: isCertain ? releases : [] };
}
