import * as z from 'zod/mini';
import { RESCUE_KINDS } from '../base/rescue.ts';
import { unitFindingSchema } from '../diagnosis/unit-findings.ts';

const text = z.string();

export const tokenSchema = z.object({
  token: text,
  issuedAt: z.number(),
  expiresAt: z.number(),
  loginEndsAt: z.optional(z.number()),
  loginRemedy: z.optional(text),
  folderBound: z.optional(z.boolean()),
  clusterName: z.optional(text),
});

const unitResultSchema = z.object({
  path: text,
  exitCode: z.number(),
  attempts: z.number(),
  renewals: z.number(),
  principals: z.readonly(z.array(text)),
  failures: z.readonly(
    z.array(
      z.object({
        cause: text,
        address: z.nullable(text),
        file: z.nullable(text),
        line: z.nullable(z.number()),
        advice: text,
      }),
    ),
  ),
  /** The diagnosis, which the stack prints once for all its units. */
  findings: z.optional(z.readonly(z.array(unitFindingSchema))),
  /** Why the unit failed, in a few words. */
  problem: z.optional(text),
  /** Why the unit was retried. */
  retriedFor: z.optional(text),
  rescues: z.optional(
    z.readonly(z.array(z.object({ kind: z.enum(RESCUE_KINDS), program: z.optional(text) }))),
  ),
  planHoldsToken: z.optional(z.boolean()),
});

const envSchema = z.record(text, z.optional(text));

const unitDescriptionSchema = z.object({
  /** The unit's folder, relative to the stack's. */
  path: text,
  /** The unit's folder, where the search for its settings begins. */
  unitFolder: text,
  /** The folder in which Terraform runs, which has the generated files. */
  workingFolder: text,
  binary: text,
  /** The command that Terragrunt asked for, with the unit's `extra_arguments`. */
  args: z.readonly(z.array(text)),
  env: envSchema,
});

/** What a unit can ask of the stack server. `run` identifies the unit's process. */
export const requestSchema = z.discriminatedUnion('type', [
  /** The server never answers this, so the connection closes when the unit's process ends. */
  z.object({ type: z.literal('register'), run: text, path: text, workingFolder: text }),
  /** The server answers once the user has asked to stop. */
  z.object({ type: z.literal('await-stop') }),
  z.object({
    type: z.literal('log'),
    path: text,
    level: z.enum(['debug', 'note', 'warn', 'error']),
    text,
    topic: z.optional(text),
  }),
  /** The server answers with a token, or with null when the unit is to mint one and `give` it. */
  z.object({ type: z.literal('take'), run: text, key: text, since: z.number() }),
  z.object({ type: z.literal('give'), run: text, key: text, token: z.optional(tokenSchema) }),
  z.object({ type: z.literal('finish'), run: text, result: unitResultSchema }),
  z.object({
    type: z.literal('initialised'),
    path: text,
    failure: z.optional(z.object({ exitCode: z.number(), problem: text })),
  }),
  /** The server answers with the unit's `terraform_binary`, or with null. */
  z.object({ type: z.literal('resolve-binary'), unit: text, onlyReads: z.boolean(), env: envSchema }),
  z.object({ type: z.literal('describe'), unit: unitDescriptionSchema }),
]);

export type Request = z.infer<typeof requestSchema>;
export type UnitResult = z.infer<typeof unitResultSchema>;
export type UnitDescription = z.infer<typeof unitDescriptionSchema>;
