import type { ResourceChange } from './json.ts';

const REASONS: Readonly<Record<string, string>> = {
  replace_because_tainted: 'it is tainted',
  replace_by_request: '-replace asks for it',
  replace_by_triggers: 'its replace_triggered_by has changed',
};

export function isReplacement({ change, deposed }: ResourceChange): boolean {
  return !deposed && change.actions.length > 1;
}

/** Why a plan replaces a resource, such as "role_arn changed". Undefined if the plan does not say. */
export function whyReplaced({ action_reason: reason = '', change }: ResourceChange): string | undefined {
  const names = (change.replace_paths ?? []).map((path) =>
    path.filter((step) => typeof step === 'string').join('.'),
  );
  return REASONS[reason] ?? (names.length > 0 ? `${[...new Set(names)].join(', ')} changed` : undefined);
}
