import * as z from 'zod/mini';
import { parseJson } from '../../../base/json.ts';
import { parseTime, type Session } from './types.ts';

const Reply = z.object({
  AccessKeyId: z.string().check(z.minLength(1)),
  SecretAccessKey: z.string().check(z.minLength(1)),
  SessionToken: z.nullish(z.string()),
  Token: z.nullish(z.string()),
  Expiration: z.nullish(z.string()),
});

/** The JSON in which credential programs and metadata services hand out a session. */
export function parseSession(text: string): Session | undefined {
  const reply = Reply.safeParse(parseJson(text)).data;
  if (!reply) return undefined;
  const expiresAt = parseTime(reply.Expiration);
  if (reply.Expiration && expiresAt === undefined) return undefined;
  return {
    accessKeyId: reply.AccessKeyId,
    secretAccessKey: reply.SecretAccessKey,
    sessionToken: reply.SessionToken || reply.Token || undefined,
    expiresAt,
  };
}
