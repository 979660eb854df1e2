import { TfauthError } from '../../../base/errors.ts';
import { exactJson } from '../../../base/exact-json.ts';
import { BACKEND_TIMEOUT } from '../../../base/timeout.ts';
import { type Entries, withEntries } from '../../../terraform/state/entries.ts';
import { allObjects, stateText, stateVersion } from '../../../terraform/state/index.ts';
import { failureOf, pushState, type StateLocation } from '../../../terraform/state/write.ts';
import { missingFrom, releasesIn } from '../releases.ts';

/** Each further try follows a write by another run. */
const TRIES = 3;

/** Adds the releases that the state lacks. If another run writes meanwhile, the state is read again. */
export async function putBack(location: StateLocation, entries: Entries): Promise<void> {
  const { tool, invocation, folder, env } = location;
  let failure: { version: string; error: TfauthError } | undefined;
  for (let tries = 0; tries < TRIES; tries++) {
    const text = await stateText(tool, invocation, folder, {
      // tfauth's own interrupt, or the user's, is when a release is most likely to need putting back.
      evenIfStopped: true,
      env,
      timeout: BACKEND_TIMEOUT,
    });
    if (text === undefined) throw new TfauthError(`${tool.name} cannot read the state`);
    if (failure?.version === stateVersion(text)) break;
    const resources = missingEntries(text, entries);
    if (resources.length === 0) return;
    const next = withEntries(text, { ...entries, resources });
    if (next === undefined) throw new TfauthError('the state is not the one that the release was in');
    const pushed = await pushState(location, next);
    if (pushed.exitCode === 0) return;
    failure = { version: stateVersion(text), error: failureOf(tool, pushed) };
  }
  throw failure?.error;
}

function missingEntries(text: string, { resources }: Entries): Entries['resources'] {
  const releasesOf = (state: string) => releasesIn(allObjects(state) ?? [], undefined);
  const present = releasesOf(text);
  return resources.filter(
    (entry) => missingFrom(present, releasesOf(exactJson({ resources: [entry] }))).length > 0,
  );
}
