import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/json.ts';
import { plural } from '../../base/text.ts';
import {
  type Change,
  effectiveChanges,
  type PlanJson,
  type ResourceChange,
} from '../../terraform/plan/json.ts';
import type { ProgressLog } from '../attempt/progress-log.ts';

/** A placeholder for the key of an object that the failed apply deposed. */
const NEWLY_DEPOSED = 'new';
const SHOWN = 20;

/** The approved changes that have not been carried out, each with the actions that it has left. */
export function remainingChanges(approved: PlanJson, progressLog: ProgressLog): ResourceChange[] {
  return effectiveChanges(approved).flatMap((resource) => {
    const { address, change } = resource;
    const isDone = (action: string) =>
      action === 'create' || action === 'update' || action === 'delete'
        ? progressLog.has('completed', action, address)
        : action === 'no-op' && progressLog.has('completed', 'import', address);
    const actions = change.actions.filter((action) => !isDone(action));
    const isDeposed = change.actions.length > 1 && actions.join() === 'delete';
    const rest = {
      ...resource,
      ...(isDeposed && { deposed: NEWLY_DEPOSED }),
      change: { ...change, actions },
    };
    return actions.length > 0 ? [rest] : [];
  });
}

/** A destroy plan is not marked as one. It is recognised by deletions that have no `action_reason`. */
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
    const objection = objectionTo(resource, remaining);
    return objection ? [`${resource.address}: ${objection}`] : [];
  });
  const outputs = Object.entries(next.output_changes ?? {}).flatMap(([name, change]) => {
    const match = approved.output_changes?.[name];
    const isApproved =
      change.actions.join() === 'no-op' || (match && differences(match, change).length === 0);
    return isApproved ? [] : [`output.${name}: another value than the plan has`];
  });
  const actions = (next.action_invocations ?? []).map(
    ({ address }) => `${address}: an action, which may have been invoked already`,
  );
  return [...resources, ...outputs, ...actions];
}

/** What a failed saved plan has left undone. */
export function describeRemainder(remaining: readonly ResourceChange[]): string {
  // Terraform records every move before it changes anything.
  const lines = remaining
    .filter(({ change }) => verb(change) !== 'move')
    .map(({ address, change }) => `${verb(change)} ${address}`);
  if (lines.length === 0) return 'No approved change to a resource is left.';
  return `${plural(lines.length, 'approved change is', 'approved changes are')} left:\n${indented(lines)}`;
}

export function indented(lines: readonly string[]): string {
  const more = lines.length > SHOWN ? [`and ${lines.length - SHOWN} more`] : [];
  return [...lines.slice(0, SHOWN), ...more].map((line) => `  ${line}`).join('\n');
}

function objectionTo(next: ResourceChange, remaining: readonly ResourceChange[]): string | undefined {
  const { change, previous_address: previous } = next;
  const left = remaining.filter(
    ({ address, deposed }) =>
      address === next.address && (deposed === NEWLY_DEPOSED ? next.deposed : deposed === next.deposed),
  );
  const match = left.find((each) => each.change.actions.join() === change.actions.join());
  if (!match) {
    return left[0]
      ? `${verb(change)}, where the plan has ${verb(left[0].change)}`
      : `${verb(change)}, which the plan does not have, or has done`;
  }
  if (change.importing && !isDeepStrictEqual(change.importing, match.change.importing))
    return 'an import that the plan does not have';
  if (previous !== undefined && previous !== match.previous_address)
    return 'a move that the plan does not have';
  if (change.actions.join() !== 'create' && !isDeepStrictEqual(idOf(match.change), idOf(change)))
    return `${verb(change)} of another object than the plan has`;
  const paths = change.actions.join() === 'delete' ? [] : differences(match.change, change);
  return paths.length > 0 ? `other values for ${paths.slice(0, 5).join(', ')}` : undefined;
}

function verb({ actions, importing }: Change): string {
  if (actions.join() === 'no-op') return importing ? 'import' : 'move';
  return actions.length > 1 ? 'replace' : actions.join();
}

function idOf({ before }: Change): unknown {
  return isRecord(before) ? before.id : undefined;
}

/** The paths that were known in the approved change, and that the new one sets otherwise or does not know. */
function differences(approved: Change, next: Change, path = ''): string[] {
  if (approved.after_unknown === true) return [];
  if (next.after_unknown === true) return [path || 'the value'];
  // An attribute that neither change touches, such as a resource version, may have changed by itself.
  const isUntouched = (change: Change) =>
    !hasUnknown(change.after_unknown) && isDeepStrictEqual(change.before, change.after);
  if (path && approved.actions.join() === 'update' && isUntouched(approved) && isUntouched(next)) return [];
  const [expected, actual] = [approved.after, next.after];
  const areLists = Array.isArray(expected) && Array.isArray(actual) && expected.length === actual.length;
  if (!areLists && !(isRecord(expected) && isRecord(actual)))
    return (expected ?? null) === (actual ?? null) ? [] : [path || 'the value'];
  const keys = new Set([expected, actual, next.after_unknown].flatMap((value) => Object.keys(value ?? {})));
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
