import * as z from 'zod/mini';
import { exactJson, parseExactJson } from '../../base/exact-json.ts';
import { flag, type Invocation } from '../command-line/arguments.ts';
import type { Tool } from '../process/tool.ts';
import { canonicalAddress, type StateObject } from '../state/index.ts';

const changeSchema = z.object({
  actions: z.array(z.string()),
  before: z.optional(z.unknown()),
  after: z.optional(z.unknown()),
  after_unknown: z.optional(z.unknown()),
  replace_paths: z.optional(z.array(z.array(z.union([z.string(), z.number()])))),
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

const moduleSchema = z.object({
  resources: z.optional(
    z.array(
      z.object({
        address: z.string(),
        mode: z.string(),
        type: z.string(),
        deposed_key: z.optional(z.string()),
        values: z.optional(z.unknown()),
      }),
    ),
  ),
  child_modules: z.optional(z.array(z.unknown())),
});

const planSchema = z.object({
  prior_state: z.optional(z.object({ values: z.optional(z.object({ root_module: z.unknown() })) })),
  /** This is false for a targeted plan. Older versions leave it out. */
  complete: z.optional(z.boolean()),
  variables: z.optional(z.record(z.string(), z.object({ value: z.optional(z.unknown()) }))),
  resource_changes: z.optional(z.array(resourceChangeSchema)),
  output_changes: z.optional(z.record(z.string(), changeSchema)),
  action_invocations: z.optional(z.array(z.object({ address: z.string() }))),
});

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
  return planSchema.safeParse(parseExactJson(text)).data;
}

/** The state that the plan starts from, for a plan that only Terraform can open. It names no provider blocks. */
export function priorObjects({ prior_state: state }: PlanJson): StateObject[] {
  const objectsIn = (module: unknown): StateObject[] => {
    const { resources = [], child_modules: children = [] } = moduleSchema.safeParse(module).data ?? {};
    const own = resources
      .filter(({ deposed_key: deposed }) => !deposed)
      .map(({ address, mode, type, values }) => ({
        address: canonicalAddress(address),
        mode,
        type,
        provider: '',
        isTainted: false,
        attributes: values,
      }));
    return [...own, ...children.flatMap(objectsIn)];
  };
  return objectsIn(state?.values?.root_module);
}

/** The plan's variables as a `.tfvars.json` file. */
export function variablesFile({ variables = {} }: PlanJson, except: readonly string[] = []): string {
  const entries = Object.entries(variables).filter(([name]) => !except.includes(name));
  return exactJson(Object.fromEntries(entries.map(([name, { value }]) => [name, value ?? null])));
}

/** The changes that do something to a managed resource. */
export function effectiveChanges({ resource_changes: changes = [] }: PlanJson): ResourceChange[] {
  return changes.filter(({ mode, address, previous_address: previous = address, change }) => {
    return (
      mode === 'managed' && (change.actions.join() !== 'no-op' || change.importing || previous !== address)
    );
  });
}
