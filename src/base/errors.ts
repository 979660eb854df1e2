/** A failure that the user can fix. Only its message is printed; any other error keeps its stack. */
export class TfauthError extends Error {
  override readonly name: string = 'TfauthError';
}

/** A login that has no other token to give, to tfauth or to Terraform, until the user changes it. */
export class FixedTokenError extends TfauthError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

const CMD_NOT_FOUND = 9009;

/** On Windows a program that is not found is handed to cmd.exe, which starts, and then complains in its language. */
export function isProgramMissing(result: {
  code?: string | undefined;
  exitCode?: number | undefined;
  stderr?: string | undefined;
}): boolean {
  if (result.code === 'ENOENT' || result.exitCode === CMD_NOT_FOUND) return true;
  return /is not recognized as an internal or external/.test(result.stderr ?? '');
}
