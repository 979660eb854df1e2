import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/json.ts';
import type { Change } from '../../terraform/plan/json.ts';

/** The paths that were known in the approved change, and that the new one sets otherwise or does not know. */
export function differences(approved: Change, next: Change, path = ''): string[] {
  if (approved.after_unknown === true) return [];
  if (next.after_unknown === true) return [path || 'the value'];
  // An attribute that neither change touches, such as a resource version, may have moved on by itself.
  const isUntouched = (change: Change) =>
    !hasUnknown(change.after_unknown) && isDeepStrictEqual(change.before, change.after);
  if (path && approved.actions.join() === 'update' && isUntouched(approved) && isUntouched(next)) return [];
  const [ours, theirs] = [approved.after, next.after];
  const areLists = Array.isArray(ours) && Array.isArray(theirs) && ours.length === theirs.length;
  if (!areLists && !(isRecord(ours) && isRecord(theirs)))
    return (ours ?? null) === (theirs ?? null) ? [] : [path || 'the value'];
  const keys = new Set([ours, theirs, next.after_unknown].flatMap((value) => Object.keys(value ?? {})));
  return [...keys].flatMap((key) =>
    differences(
      partOf(approved, key),
      partOf(next, key),
      areLists ? `${path}[${key}]` : path ? `${path}.${key}` : key,
    ),
  );
}

function partOf(change: Change, key: string): Change {
  const item = (value: unknown) =>
    value instanceof Object && Object.hasOwn(value, key) ? Reflect.get(value, key) : undefined;
  return {
    ...change,
    before: item(change.before),
    after: item(change.after),
    after_unknown: item(change.after_unknown),
  };
}

function hasUnknown(marks: unknown): boolean {
  return marks === true || (marks instanceof Object && Object.values(marks).some(hasUnknown));
}
