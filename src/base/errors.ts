/** A failure that the user can fix. Only its message is printed; any other error keeps its stack. */
export class TfauthError extends Error {
  override readonly name: string = 'TfauthError';
}

/** The user supplied a fixed token, so neither tfauth nor Terraform can get another one. */
export class FixedTokenError extends TfauthError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

/** Returns undefined if `read` throws. */
export function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const CMD_NOT_FOUND = 9009;

/** On Windows, execa hands a missing program to cmd.exe, which starts and then fails with a localised message. */
export function isProgramMissing(result: {
  code?: string | undefined;
  exitCode?: number | undefined;
  stderr?: string | undefined;
}): boolean {
  if (result.code === 'ENOENT' || result.exitCode === CMD_NOT_FOUND) return true;
  return /is not recognized as an internal or external/.test(result.stderr ?? '');
}
