import { lazily } from '../../base/cached.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { type Configuration, parseConfiguration } from '../../terraform/config/index.ts';
import { isForgotten } from '../../terraform/config/refactoring.ts';
import { allObjects, type StateObject, stateText } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { flavourOf } from '../prepare/read-configuration.ts';
import { type Release, releasesIn } from './releases.ts';

/** The state at one moment. */
export interface Snapshot {
  readonly text: string;
  readonly objects: readonly StateObject[];
  /** Without those that the user is taking out of the state on purpose. */
  readonly releases: readonly Release[];
  /** Undefined when there is no release, or tfauth cannot read it. */
  readonly configuration: Configuration | undefined;
}

/** Gives a function that reads the state, or else takes `standIn`. It resolves to undefined when neither can be read. */
export function snapshotReader(run: Run, { loaded, env }: PreparedRun) {
  const { tool, folder } = run;
  const flavour = async () => (await tool.version())?.flavour;
  // A helm provider needs no block, and without any the run has not parsed the configuration.
  const configurationOnce = lazily(async () => {
    const { configuration, sources } = loaded;
    if (configuration || !sources) return configuration;
    return parseConfiguration(sources, await flavourOf(run, sources)).catch(() => undefined);
  });
  return async (
    invocation: Invocation,
    standIn?: () => string | undefined,
  ): Promise<Snapshot | undefined> => {
    const read = () =>
      stateText(tool, invocation, folder, { env, timeout: BACKEND_TIMEOUT, evenIfStopped: true });
    // One failed request to the backend must not switch the guard off.
    const text = (await read()) ?? (await read()) ?? standIn?.();
    const objects = text === undefined ? undefined : allObjects(text);
    if (text === undefined || !objects) return undefined;
    const configuration = objects.some(({ type }) => type === 'helm_release')
      ? await configurationOnce()
      : undefined;
    const all = releasesIn(objects, configuration);
    const forgotten = await Promise.all(
      all.map(({ address }) => isForgotten(address, configuration, flavour)),
    );
    return { text, objects, configuration, releases: all.filter((_, at) => !forgotten[at]) };
  };
}
