import type { Diagnostic } from '../terraform/output/diagnostic.ts';

/** A failure that tfauth saw and Terraform did not report. */
export interface GuardError {
  readonly message: string;
  /** The error that the provider should have given, for the diagnosis and the report. */
  readonly diagnostic: Diagnostic;
  /** The cause, if it is certain. The error is then not diagnosed. */
  readonly explanation?: string | undefined;
}

export function guardError(message: string, address: string | null): GuardError {
  return { message, diagnostic: { severity: 'error', summary: 'Unauthorized', detail: '', address } };
}
