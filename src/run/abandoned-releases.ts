import { importCommand } from '../diagnosis/advice/advice.ts';
import { helm } from '../diagnosis/advice/cluster.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { bareName } from '../terraform/hcl/syntax.ts';
import { type StateObject, withoutKeys } from '../terraform/state.ts';
import type { Activity } from './activity.ts';
import { alarm } from './alarms.ts';
import type { Run } from './context.ts';
import { inspectFailure, oracleFor } from './evidence.ts';
import type { ExposedRelease } from './helm-stakes.ts';
import { commandClues } from './inquiry/command-clues.ts';
import { type Login, logIn } from './inquiry/login.ts';
import { type ReleaseNames, revisionsOf, storedNames } from './inquiry/releases.ts';
import type { PhaseResult } from './phase.ts';
import type { Stage } from './stage.ts';

/**
 * A 401 shows that a token has died, perhaps sooner than tfauth foresaw. Asks the cluster about each release
 * that has left the state, and describes those that are not confirmed to be gone.
 */
export async function abandonedReleases(
  run: Run,
  stage: Stage,
  result: PhaseResult,
  state: readonly StateObject[],
  activity: Activity,
): Promise<string[]> {
  const { plan, configuration } = stage.subject;
  const oracle = oracleFor(run, stage);
  // A saved plan refreshes nothing, so it can lose only what it deletes.
  const isSuspect = ({ address }: ExposedRelease) =>
    activity.has('started', 'delete', address) || (!plan && !isRemoved(address, configuration));
  const dropped = droppedReleases(result.exposedReleases, state).filter(isSuspect);
  if (!oracle || dropped.length === 0) return [];
  const errors = dropped.map(({ provider }) => alarm('', provider).diagnostic);
  const inspections = await inspectFailure(run, stage, errors, result.startedAt);
  const logins = new Map(inspections.map((each) => [each.block, logIn(each, false, oracle)]));
  const messages = dropped.map(async (release) => {
    const login = await logins.get(release.block)?.catch(() => undefined);
    const revisions = login && (await revisionsOf(release, login, run.stopped).catch(() => undefined));
    const isGone = revisions?.every(({ status }) => status === 'uninstalled' || status === 'superseded');
    return isGone ? [] : [describe(run, stage, release, login, revisions !== undefined)];
  });
  return (await Promise.all(messages)).flat();
}

/** A release that has moved to another address, or to another provider block, is not lost. */
export function droppedReleases(
  before: readonly ExposedRelease[],
  state: readonly StateObject[],
): (ExposedRelease & ReleaseNames)[] {
  const keysOf = (object: StateObject) =>
    [object.provider, object.address].map((place) => JSON.stringify([place, storedNames(object)]));
  const kept = new Set(state.filter(({ type }) => type === 'helm_release').flatMap(keysOf));
  return before.flatMap((release) => {
    const names = storedNames(release);
    return names && !keysOf(release).some((key) => kept.has(key)) ? [{ ...release, ...names }] : [];
  });
}

/** A `removed` block takes a release out of the state on purpose. One that does not parse is no excuse. */
export function isRemoved(address: string, configuration: Configuration | undefined): boolean {
  try {
    return (configuration?.modules ?? []).some((module) =>
      module.blocks('removed').some(({ body }) => {
        const from = [module.address, bareName(body.attribute('from'))].filter(Boolean).join('.');
        return `${withoutKeys(address)}.`.startsWith(`${from}.`);
      }),
    );
  } catch {
    return false;
  }
}

function describe(
  run: Run,
  { invocation }: Stage,
  { address, name, namespace }: ExposedRelease & ReleaseNames,
  login: Login | undefined,
  isRunning: boolean,
): string {
  const id = `${namespace}/${name}`;
  const clues = {
    ...commandClues(run, invocation),
    text: '',
    address,
    namespace,
    release: name,
    host: login?.access?.host,
  };
  return [
    isRunning
      ? `helm dropped ${address} from state on a dead token, but ${id} is still in the cluster.`
      : `${address} has left the state, and tfauth cannot confirm that ${id} has left the cluster.`,
    ...(isRunning ? [] : ['Look for it:', `  ${helm('status', clues)}`]),
    'To remove it:',
    `  ${helm('uninstall', clues)}`,
    'To keep it:',
    `  ${importCommand(clues, id)}`,
  ].join('\n');
}
