import type { AttemptResult } from '../../run/attempt/index.ts';
import type { Run } from '../../run/context.ts';
import { queryFor, suspectsOf } from '../../run/failed-attempt.ts';
import type { PreparedRun } from '../../run/prepare/index.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { classify, isMissingCluster } from '../causes.ts';
import type { Case } from '../diagnose.ts';
import { examine } from './collect.ts';
import type { Inspection } from './provider.ts';
import { examineRelease } from './releases.ts';

/** Gathers the evidence on each error. A block is examined once, however many errors came through it. */
export async function investigate(
  run: Run,
  prepared: PreparedRun,
  { errors, startedAt }: AttemptResult,
  inspections: readonly Inspection[],
): Promise<Case[] | undefined> {
  const query = queryFor(run, prepared);
  if (!query) return undefined;
  const inquiry = { query, protections: prepared.overrides.protections, startedAt };
  const leads = errors.map((error) => ({ error, blocks: suspectsOf(error, run, prepared) }));
  const examined = await Promise.all(
    inspections.map(async (inspection) => {
      const own = leads.filter(({ blocks }) => blocks.includes(inspection.block));
      const causes = [...new Set(own.map(({ error }) => causeOf(error)))];
      return { inspection, ...(await examine(inspection, causes, inquiry)) };
    }),
  );
  return Promise.all(
    leads.map(async ({ error, blocks }): Promise<Case> => {
      const suspects = examined.filter(({ inspection }) => blocks.includes(inspection.block));
      const only = suspects.length === 1 ? suspects[0] : undefined;
      const address = error.addressIsPartial || !causeOf(error).startsWith('helm-') ? null : error.address;
      return {
        error,
        suspects: suspects.map(({ evidence }) => evidence),
        release: only && address ? await examineRelease(address, only.login, query) : undefined,
        wasKilled: only?.inspection.session?.killed !== undefined,
      };
    }),
  );
}

function causeOf(error: Diagnostic) {
  return isMissingCluster(error) ? 'cluster-unreachable' : classify(error);
}
