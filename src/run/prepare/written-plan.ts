import { rmSync, statSync } from 'node:fs';
import { messageOf } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isStream, PipedPlan } from '../../live/override/piped-plan.ts';
import { flagValue, type Invocation } from '../../terraform/command-line/arguments.ts';
import type { Run } from '../context.ts';

/** The plan that `plan -out` writes. */
export interface WrittenPlan {
  /** The file that Terraform writes. */
  readonly path: string;
  /** Present when the user named a stream. */
  readonly piped: PipedPlan | undefined;
  /** Takes the override out of the plan. A plan that cannot be opened is reported only if `hadOverride`. */
  finish(hadOverride: boolean): Promise<void>;
}

export function writtenPlan(run: Run, invocation: Invocation): WrittenPlan | undefined {
  const out = invocation.command === 'plan' ? flagValue(invocation, 'out') : undefined;
  if (!out) return undefined;
  const destination = resolvePath(run.folder, out);
  const piped = isStream(destination)
    ? new PipedPlan(out, destination, run.scratch.path('out.tfplan'))
    : undefined;
  const path = piped?.path ?? destination;
  return {
    path,
    piped,
    async finish(hadOverride) {
      const problem = await clean(path);
      // An encrypted plan keeps the override by design.
      if (problem && hadOverride && !(run.settings.live && /encrypted/.test(problem)))
        run.reporter.error(
          `cannot take the override out of ${out} (${problem}). Apply it with tfauth, or plan again.`,
        );
      await piped?.deliver(run.stopped).finally(() => rmSync(path, { force: true }));
    },
  };
}

async function clean(path: string): Promise<string | undefined> {
  try {
    // A plan that failed early was never written, and `/dev/null` is no plan.
    if (statSync(path, { throwIfNoEntry: false })?.isFile())
      (await import('../../live/override/saved-plan.ts')).cleanPlanFile(path);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
