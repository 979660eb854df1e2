import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';
import { lazily } from '../base/lazily.ts';
import type { PluginRequest } from './protocol.ts';

const schema = lazily(() => {
  const cluster = z.object({ source: z.optional(z.record(z.string(), z.unknown())) });
  return z.object({ logins: z.array(z.object({ clusters: z.optional(z.array(cluster)) })) });
});

/** The arguments that the override gives for the token source of one of its logins, where they choose the account. */
export function sourceArgumentsOf(
  { spec }: PluginRequest,
  login: number,
): Record<string, unknown> | undefined {
  const written = schema().safeParse(parseJson(Buffer.from(spec ?? '', 'base64').toString())).data;
  return written?.logins[login]?.clusters?.[0]?.source;
}
