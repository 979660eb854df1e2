import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { classify, isMissingCluster } from '../causes.ts';
import type { Case } from '../diagnose.ts';
import { type ExamineContext, examine } from './collect.ts';
import type { Inspection } from './provider.ts';
import { examineRelease } from './releases.ts';

/** An error, and the provider blocks that it can have come through. */
export interface SuspectedError {
  readonly error: Diagnostic;
  readonly blocks: readonly KubernetesBlock[];
}

/** Gathers the evidence on each error. A block is examined once, however many errors came through it. */
export async function investigate(
  errors: readonly SuspectedError[],
  inspections: readonly Inspection[],
  context: ExamineContext,
): Promise<Case[]> {
  const examined = await Promise.all(
    inspections.map(async (inspection) => {
      const own = errors.filter(({ blocks }) => blocks.includes(inspection.block));
      const causes = [...new Set(own.map(({ error }) => causeOf(error)))];
      return { inspection, ...(await examine(inspection, causes, context)) };
    }),
  );
  return Promise.all(
    errors.map(async ({ error, blocks }): Promise<Case> => {
      const suspects = examined.filter(({ inspection }) => blocks.includes(inspection.block));
      const only = suspects.length === 1 ? suspects[0] : undefined;
      const address = error.addressIsPartial || !causeOf(error).startsWith('helm-') ? null : error.address;
      return {
        error,
        suspects: suspects.map(({ evidence }) => evidence),
        release: only && address ? await examineRelease(address, only.login, context) : undefined,
        wasKilled: only?.inspection.session?.killed !== undefined,
      };
    }),
  );
}

function causeOf(error: Diagnostic) {
  return isMissingCluster(error) ? 'cluster-unreachable' : classify(error);
}
