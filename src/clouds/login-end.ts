import { MINUTE } from '../base/duration.ts';
import type { Reporter } from '../base/reporter.ts';
import type { CloudName } from './cloud.ts';

/** A login that tfauth cannot renew. */
export interface LoginEnd {
  readonly cloud: CloudName;
  /** Names the login in a sentence. */
  readonly label: string;
  readonly endsAt: number;
  readonly remedy?: string | undefined;
}

/** How long ahead the end of a login is announced. An ordinary run is over before that. */
export const NOTICE = 15 * MINUTE;

/** Says when the login will end, if that is soon. A run or a stack says so once for each cloud. */
export function announceEnd(reporter: Reporter, { cloud, label, endsAt, remedy }: LoginEnd): void {
  if (endsAt - Date.now() > NOTICE) return;
  const time = new Date(endsAt).toISOString().slice(11, 19);
  const tense = endsAt > Date.now() ? 'ends' : 'ended';
  const advice = remedy ? `. ${remedy}` : '';
  reporter.warn(`${label} ${tense} at ${time} UTC, and tfauth cannot renew it${advice}`, `login of ${cloud}`);
}
