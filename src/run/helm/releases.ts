import { resourceAt } from '../../diagnosis/evidence/owners.ts';
import { type ReleaseNames, storedNames } from '../../diagnosis/evidence/releases.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { movedAddress } from '../../terraform/config/refactoring.ts';
import { addressOf, isResource, originsOf } from '../../terraform/config/trace.ts';
import { expressionsIn } from '../../terraform/hcl/syntax.ts';
import { type StateObject, withoutKeys } from '../../terraform/state/index.ts';
import { comparableAddress } from './addresses.ts';

/** A `helm_release` in the state. */
export interface Release extends ReleaseNames {
  /** Where the configuration's `moved` blocks put it, and so what Terraform calls it in this run. */
  readonly address: string;
  readonly object: StateObject;
}

export function releasesIn(
  objects: readonly StateObject[],
  configuration: Configuration | undefined,
): Release[] {
  return objects.flatMap((object) => {
    const names = object.mode === 'managed' && object.type === 'helm_release' && storedNames(object);
    return names ? [{ ...names, object, address: movedAddress(object.address, configuration) }] : [];
  });
}

/** A tunnel or access grant that a release needs is destroyed after it only if the release depends on it. */
export function dependsOn({ object }: Release, address: string): boolean {
  return object.dependencies?.includes(withoutKeys(address)) ?? false;
}

/** All that a release waits for, without keys: as the state records it, and as the configuration has it now. */
export function upstreamOfRelease(
  { address, object }: Release,
  configuration: Configuration | undefined,
): string[] {
  const found = new Set([withoutKeys(address)]);
  for (const each of found) {
    const resource = configuration && resourceAt(each, configuration);
    if (!resource) continue;
    const origins = originsOf(expressionsIn(resource.block.body), resource.module, configuration);
    let caller = configuration.callerOf(resource.module);
    for (; caller; caller = configuration.callerOf(caller.module)) {
      const waits = caller.call.body.attribute('depends_on');
      origins.push(...originsOf(waits ? [waits] : [], caller.module, configuration));
    }
    for (const origin of origins.filter(isResource)) found.add(addressOf(origin));
  }
  return [...(object.dependencies ?? []), ...[...found].slice(1)];
}

/** The releases that a later state lacks. One that only has another address, or another provider, is still there. */
export function missingFrom(later: readonly Release[], earlier: readonly Release[]): Release[] {
  const keysOf = ({ address, object, namespace, name }: Release) =>
    [comparableAddress(address), object.provider].map((place) => JSON.stringify([place, namespace, name]));
  const kept = new Set(later.flatMap(keysOf));
  return earlier.filter((release) => !keysOf(release).some((key) => kept.has(key)));
}
