import { cached } from '../../base/cached.ts';
import { keyOf, type Target } from '../../live/broker/minter.ts';
import type { ToolCall } from '../../live/broker/session.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Diagnostic } from '../../terraform/output/diagnostic.ts';
import { classify, isMissingCluster } from '../causes.ts';
import type { Case } from '../diagnose.ts';
import { cloudToAsk, endedLoginFor, endedLoginOf } from './checks/login.ts';
import { callsBehind } from './checks/programs.ts';
import { type ExamineContext, examine, examineCall } from './collect.ts';
import type { Inspection } from './provider.ts';
import { examineRelease } from './releases.ts';
import type { EndedLogin, Evidence } from './types.ts';

/** An error, and the provider blocks that it can have come through. */
export interface SuspectedError {
  readonly error: Diagnostic;
  readonly blocks: readonly KubernetesBlock[];
}

/** Gathers the evidence on each error. A block, a call or a login is examined once, however many errors came through it. */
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
  const failures = errors.map(({ error }) => error);
  const calls = new Map<ToolCall, Promise<Evidence>>();
  const logins = new Map<string, Promise<EndedLogin | undefined>>();
  const askOnce = (target: Target) =>
    cached(logins, keyOf(target), () => endedLoginOf(target, context.stopped));
  return Promise.all(
    errors.map(async ({ error, blocks }): Promise<Case> => {
      const suspects = examined.filter(({ inspection }) => blocks.includes(inspection.block));
      const only = suspects.length === 1 ? suspects[0] : undefined;
      const address = error.addressIsPartial || !causeOf(error).startsWith('helm-') ? null : error.address;
      const ofCalls = callsBehind(error, context.broker.toolCalls, failures).map((call) =>
        cached(calls, call, () => examineCall(call, context)),
      );
      const cloud = cloudToAsk(error);
      return {
        error,
        suspects: [...suspects.map(({ evidence }) => evidence), ...(await Promise.all(ofCalls))],
        endedLogin: cloud && (await endedLoginFor(error, cloud, context, askOnce)),
        release: only && address ? await examineRelease(address, only.login, context) : undefined,
        wasKilled: only?.inspection.session?.killed !== undefined,
      };
    }),
  );
}

function causeOf(error: Diagnostic) {
  return isMissingCluster(error) ? 'cluster-unreachable' : classify(error);
}
