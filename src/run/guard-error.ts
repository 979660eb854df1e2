import type { Diagnostic } from '../terraform/output/diagnostic.ts';

/** A failure that tfauth saw and Terraform did not report. */
export interface GuardError {
  readonly message: string;
  /** The error that the provider should have given, for the diagnosis and the report. */
  readonly diagnostic: Diagnostic;
  /** The cause, where it is established so well that a diagnosis could only add a guess. */
  readonly explanation?: string | undefined;
}

export function guardError(message: string, address: string | null): GuardError {
  return { message, diagnostic: { severity: 'error', summary: 'Unauthorized', detail: '', address } };
}
