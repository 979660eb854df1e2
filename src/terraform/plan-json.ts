import { randomUUID } from 'node:crypto';
import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';
import { flag, type Invocation } from './arguments.ts';
import type { Tool } from './tool.ts';

const changeSchema = z.object({
  actions: z.array(z.string()),
  before: z.optional(z.unknown()),
  after: z.optional(z.unknown()),
  after_unknown: z.optional(z.unknown()),
  importing: z.optional(z.unknown()),
});

const resourceChangeSchema = z.object({
  address: z.string(),
  previous_address: z.optional(z.string()),
  mode: z.string(),
  type: z.string(),
  deposed: z.optional(z.string()),
  action_reason: z.optional(z.string()),
  change: changeSchema,
});

const planSchema = z.object({
  /** False for a targeted plan, on the releases that say. */
  complete: z.optional(z.boolean()),
  variables: z.optional(z.record(z.string(), z.object({ value: z.optional(z.unknown()) }))),
  resource_changes: z.optional(z.array(resourceChangeSchema)),
  output_changes: z.optional(z.record(z.string(), changeSchema)),
  action_invocations: z.optional(z.array(z.object({ address: z.string() }))),
});

/** Terraform's numbers have any number of digits, so long ones travel as text behind this mark. */
const LONG_NUMBER = `${randomUUID()}:`;

export type Change = z.output<typeof changeSchema>;
export type ResourceChange = z.output<typeof resourceChangeSchema>;
export type PlanJson = z.output<typeof planSchema>;

/** `show -json`, which holds sensitive values in the clear. Undefined when Terraform cannot show the plan. */
export async function showPlan(
  tool: Tool,
  invocation: Invocation,
  path: string,
): Promise<PlanJson | undefined> {
  const { stdout } = await tool.capture({
    ...invocation,
    command: 'show',
    flags: [flag('json')],
    operands: [path],
  });
  return parsePlan(stdout.slice(Math.max(0, stdout.search(/^\{/m))));
}

export function parsePlan(text: string): PlanJson | undefined {
  const exact = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?[\d.]{16,}(?:[eE][-+]?\d+)?/g, (token) =>
    token.startsWith('"') ? token : `"${LONG_NUMBER}${token}"`,
  );
  return planSchema.safeParse(parseJson(exact)).data;
}

/** The plan's variables as a `.tfvars.json` file. */
export function variablesFile({ variables = {} }: PlanJson, except: readonly string[] = []): string {
  const entries = Object.entries(variables).filter(([name]) => !except.includes(name));
  const json = JSON.stringify(Object.fromEntries(entries.map(([name, { value }]) => [name, value ?? null])));
  return json.replace(new RegExp(`"${LONG_NUMBER}([^"]*)"`, 'g'), '$1');
}

/** The changes that do something to a managed resource. */
export function effectiveChanges({ resource_changes: changes = [] }: PlanJson): ResourceChange[] {
  return changes.filter(({ mode, address, previous_address: previous = address, change }) => {
    return (
      mode === 'managed' && (change.actions.join() !== 'no-op' || change.importing || previous !== address)
    );
  });
}
