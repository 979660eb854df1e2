import * as z from 'zod/mini';
import type { Cause } from './causes.ts';
import type { Finding } from './findings.ts';

const text = z.string();
const list = <Item extends z.ZodMiniType>(item: Item) => z.readonly(z.array(item));

/** A finding as a Terragrunt unit sends it to the tfauth that prints those of the whole stack. */
export const unitFindingSchema = z.object({
  cause: z.custom<Cause>((value) => typeof value === 'string'),
  headline: text,
  places: list(z.object({ address: z.nullable(text), file: z.optional(text), line: z.optional(z.number()) })),
  facts: list(z.readonly(z.tuple([text, text]))),
  steps: list(
    z.object({
      text,
      guess: z.optional(z.boolean()),
      commands: z.optional(list(text)),
      snippet: z.optional(text),
    }),
  ),
});

export type UnitFinding = z.infer<typeof unitFindingSchema>;

/** A finding with no step is only for the report: the user has seen the guard's own message. */
export function unitFindingsOf(findings: readonly Finding[]): UnitFinding[] {
  return findings
    .filter(({ steps }) => steps.length > 0)
    .map(({ cause, headline, diagnostics, facts, steps }) => {
      const places = diagnostics.map(({ address, file, line }) => ({ address, file, line }));
      return { cause, headline, places, facts, steps };
    });
}
