import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../base/json.ts';
import { type Change, effectiveChanges, type PlanJson, type ResourceChange } from '../terraform/plan-json.ts';
import type { Activity } from './activity.ts';

/** The approved changes that have not been carried out, each with the actions that it has left. */
export function remainingChanges(approved: PlanJson, activity: Pick<Activity, 'has'>): ResourceChange[] {
  return effectiveChanges(approved).flatMap((resource) => {
    const { address, change } = resource;
    const isDone = (action: string) =>
      (action === 'create' || action === 'update' || action === 'delete') &&
      activity.has('completed', action, address);
    const actions = change.actions.filter((action) => !isDone(action));
    return actions.length > 0 ? [{ ...resource, change: { ...change, actions } }] : [];
  });
}

/** A destroy plan does not say that it is one, but it deletes for no reason that the configuration gives. */
export function isDestroyPlan(plan: PlanJson): boolean {
  const changes = effectiveChanges(plan);
  return (
    changes.every(({ change }) => ['delete', 'forget'].includes(change.actions.join())) &&
    changes.some(({ action_reason: reason, deposed }) => !reason && !deposed)
  );
}

/** How a new plan goes beyond what is left of the approved one. It names attributes, never their values. */
export function unapprovedChanges(
  approved: PlanJson,
  remaining: readonly ResourceChange[],
  next: PlanJson,
): string[] {
  const resources = effectiveChanges(next).flatMap((resource) => {
    const { address, change } = resource;
    const left = remaining.filter((each) => each.address === address);
    const match = left.find((each) => each.change.actions.join() === change.actions.join());
    if (!match) {
      const instead = left[0]
        ? `, where the plan has ${verb(left[0].change)}`
        : ', which the plan does not have, or has done';
      return [`${address}: ${verb(change)}${instead}`];
    }
    if (
      (change.importing && !match.change.importing) ||
      (resource.previous_address ?? match.previous_address) !== match.previous_address
    ) {
      return [`${address}: an import or a move that the plan does not have`];
    }
    const paths =
      change.actions.join() === 'delete' ? otherObject(match, resource) : differences(match.change, change);
    return paths.length > 0 ? [`${address}: other values for ${paths.slice(0, 5).join(', ')}`] : [];
  });
  const outputs = Object.entries(next.output_changes ?? {}).flatMap(([name, change]) => {
    const match = approved.output_changes?.[name];
    const isApproved =
      change.actions.join() === 'no-op' || (match && differences(match, change).length === 0);
    return isApproved ? [] : [`output.${name}: another value than the plan has`];
  });
  return [...resources, ...outputs];
}

export function verb({ actions }: Change): string {
  return actions.length > 1 ? 'replace' : actions.join();
}

function otherObject(approved: ResourceChange, next: ResourceChange): string[] {
  const [before, now] = [approved, next].map(({ change }) =>
    isRecord(change.before) ? change.before.id : undefined,
  );
  return isDeepStrictEqual(before, now) ? [] : ['id'];
}

/** The paths that were known in the approved change, and that the new one sets otherwise or does not know. */
function differences(approved: Change, next: Change, path = ''): string[] {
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
      within(approved, key),
      within(next, key),
      areLists ? `${path}[${key}]` : path ? `${path}.${key}` : key,
    ),
  );
}

function within(change: Change, key: string): Change {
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
