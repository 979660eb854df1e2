import type { Invocation } from '../command-line/arguments.ts';
import type { Tool } from '../process/tool.ts';
import type { PlanArchive } from './archive.ts';
import type { PlanJson } from './json.ts';

/** The plan file that `apply` was given. */
export interface SavedPlan {
  readonly path: string;
  /** Undefined for a plan that tfauth cannot open. */
  readonly archive: PlanArchive | undefined;
  readonly isEncrypted?: boolean;
}

const shownPlans = new WeakMap<SavedPlan, Promise<PlanJson | undefined>>();

/** Terraform starts every provider to show a plan, so each plan is shown only once. */
export function showSavedPlan(tool: Tool, invocation: Invocation, plan: SavedPlan) {
  const shown =
    shownPlans.get(plan) ?? import('./json.ts').then(({ showPlan }) => showPlan(tool, invocation, plan.path));
  shownPlans.set(plan, shown);
  return shown;
}
