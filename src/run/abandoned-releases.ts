import { importCommand } from '../diagnosis/advice/advice.ts';
import { helm } from '../diagnosis/advice/cluster.ts';
import { readState, type StateObject } from '../terraform/state.ts';
import { alarm } from './alarms.ts';
import type { Run } from './context.ts';
import { inspectFailure, oracleFor } from './evidence.ts';
import type { ExposedRelease } from './helm-stakes.ts';
import { commandClues } from './inquiry/command-clues.ts';
import { type Login, logIn } from './inquiry/login.ts';
import { type ReleaseNames, revisionsOf, storedNames } from './inquiry/releases.ts';
import type { PhaseResult } from './phase.ts';
import { continuing } from './rerun.ts';
import type { Stage } from './stage.ts';

/**
 * A 401 shows that a token has died, perhaps sooner than tfauth foresaw. Asks the cluster about each release
 * that has left the state, and describes those that are not confirmed to be gone.
 */
export async function abandonedReleases(run: Run, stage: Stage, result: PhaseResult): Promise<string[]> {
  const oracle = oracleFor(run, stage);
  const state = await readState(
    run.tool,
    continuing(run.folder, stage.invocation, result.startedAt),
    run.folder,
  );
  const dropped = state ? droppedReleases(result.exposedReleases, state) : [];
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

/** By name, since a release that has moved to another address is not lost. */
export function droppedReleases(
  before: readonly ExposedRelease[],
  state: readonly StateObject[],
): (ExposedRelease & ReleaseNames)[] {
  const keyOf = (object: StateObject) => JSON.stringify([object.provider, storedNames(object)]);
  const kept = new Set(state.filter(({ type }) => type === 'helm_release').map(keyOf));
  return before.flatMap((release) => {
    const names = storedNames(release);
    return names && !kept.has(keyOf(release)) ? [{ ...release, ...names }] : [];
  });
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
