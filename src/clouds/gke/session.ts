import type { Environment } from '../../base/environment.ts';

/** What one call of the client works with. */
export interface Session {
  readonly env: Environment;
  readonly cwd: string;
  readonly signal: AbortSignal;
  /** Set on the way, by whatever reads a relative path or runs a program. */
  folderBound?: boolean;
}

export interface AccessToken {
  readonly token: string;
  readonly expiresAt: number;
  readonly loginEndsAt?: number | undefined;
}
