/** The things that tfauth does for a run, and without which it would have failed. */
export const RESCUE_KINDS = [
  'token',
  'no-token',
  'refresh',
  'login',
  'stand-in',
  'host',
  'grant',
  'retry',
] as const;

export interface Rescue {
  readonly kind: (typeof RESCUE_KINDS)[number];
  /** The missing program, for a stand-in. */
  readonly program?: string | undefined;
}
