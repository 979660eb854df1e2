import { AwsError } from './error.ts';

/** `down` drops the connection; `deny` is a missing IAM permission. */
export type FaultKind = 'throttle' | 'error' | 'hang' | 'down' | 'deny';

export interface FaultScope<Call> {
  readonly action?: string;
  readonly when?: (call: Call) => boolean;
  readonly times?: number;
}

export function createFaults<Call extends { action: string }>() {
  const faults = new Set<FaultScope<Call> & { kind: FaultKind; left: number }>();
  return {
    /** Spoils matching calls, until the returned function is called or `times` are used up. */
    fail(kind: FaultKind, scope: FaultScope<Call> = {}): () => void {
      const fault = { ...scope, kind, left: scope.times ?? Number.POSITIVE_INFINITY };
      faults.add(fault);
      return () => void faults.delete(fault);
    },

    take(call: Call): FaultKind | undefined {
      const fault = [...faults].find(
        ({ action = call.action, when, left }) =>
          left > 0 && action === call.action && (when?.(call) ?? true),
      );
      if (fault) fault.left--;
      return fault?.kind;
    },
  };
}

export function faultError(kind: 'throttle' | 'error' | 'deny', service: string, action: string): AwsError {
  if (kind === 'throttle') return new AwsError(service === 'sts' ? 400 : 429, 'Throttling', 'Rate exceeded');
  if (kind === 'error') return new AwsError(500, 'InternalFailure', 'An internal error occurred');
  return new AwsError(403, 'AccessDenied', `User is not authorized to perform: ${service}:${action}`);
}
