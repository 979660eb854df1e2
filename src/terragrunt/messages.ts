import * as z from 'zod/mini';

const text = z.string();

export const tokenSchema = z.object({
  token: text,
  issuedAt: z.number(),
  expiresAt: z.number(),
  loginEndsAt: z.optional(z.number()),
  folderBound: z.optional(z.boolean()),
  clusterName: z.optional(text),
});

const outcomeSchema = z.object({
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
  /** Why it failed, in a few words. */
  problem: z.optional(text),
  /** Why it was run again. */
  retriedFor: z.optional(text),
});

const envSchema = z.record(text, z.optional(text));

const visitSchema = z.object({
  /** The unit's folder, from the stack's. */
  path: text,
  /** The unit's folder, where the search for its settings begins. */
  unitFolder: text,
  /** Where Terraform runs: with the generated files in place. */
  workingFolder: text,
  binary: text,
  /** The command that Terragrunt asked for, with the unit's `extra_arguments`. */
  args: z.readonly(z.array(text)),
  env: envSchema,
});

/** `run` tells apart the processes of units. */
export const requestSchema = z.discriminatedUnion('type', [
  /** Held open for as long as the unit runs. It is never answered. */
  z.object({ type: z.literal('attend'), run: text, path: text, workingFolder: text }),
  /** Answered once the user has asked to stop. */
  z.object({ type: z.literal('await-stop') }),
  z.object({ type: z.literal('say'), path: text, level: z.enum(['debug', 'note', 'warn', 'error']), text }),
  /** Answered with a token, or with null when the unit is to mint one and `give` it. */
  z.object({ type: z.literal('take'), run: text, key: text, since: z.number() }),
  z.object({ type: z.literal('give'), run: text, key: text, token: z.optional(tokenSchema) }),
  z.object({ type: z.literal('finish'), run: text, outcome: outcomeSchema }),
  z.object({
    type: z.literal('initialised'),
    path: text,
    failure: z.optional(z.object({ exitCode: z.number(), problem: text })),
  }),
  /** Answered with the unit's `terraform_binary`, or with null. */
  z.object({ type: z.literal('which'), unit: text, onlyReads: z.boolean(), env: envSchema }),
  z.object({ type: z.literal('visit'), unit: visitSchema }),
]);

export type Request = z.infer<typeof requestSchema>;
export type Outcome = z.infer<typeof outcomeSchema>;
export type VisitedUnit = z.infer<typeof visitSchema>;
