import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { type HttpRequest, type HttpResponse, send } from '../../base/http/send.ts';
import { trustedRoots } from '../../base/http/trust.ts';
import { parseJson } from '../../base/json.ts';
import { redact } from '../../base/redact.ts';
import type { CloudRequest } from '../cloud.ts';

export interface Call extends Pick<HttpRequest, 'method' | 'headers' | 'body'> {
  /** Who is called, as an error names them. */
  readonly service: string;
  readonly url: URL;
  /** Never through a proxy. */
  readonly direct?: boolean;
}

/** Short, because a provider is waiting. Riding out a longer fault is the caller's job. */
const RETRY_DELAYS = [200, 800];
const BOM = /^\uFEFF/;

/** One request, by the route that the azurerm provider would take. */
export async function call(what: Call, { identity, signal }: CloudRequest): Promise<HttpResponse> {
  const { service, url, direct, ...message } = what;
  const route = {
    proxy: direct ? undefined : proxyFor(url, proxySettings(identity.env)),
    ca: url.protocol === 'https:' ? await trustedRoots(identity.env, identity.cwd) : undefined,
  };
  try {
    for (const delay of RETRY_DELAYS) {
      const response = await send(url, { ...message, route, signal });
      if (response.status !== 429 && response.status < 500) return response;
      await sleep(delay, undefined, { signal });
    }
    return await send(url, { ...message, route, signal });
  } catch (error) {
    if (signal.aborted) throw new TfauthError(`${service} at ${url.host} did not answer in time`);
    const remedy = /CERT|SIGNATURE/.test(codeOf(error) ?? '')
      ? 'name its CA in SSL_CERT_FILE'
      : 'check the network and HTTPS_PROXY';
    const cause = redact(messageOf(error)) || codeOf(error);
    throw new TfauthError(`cannot reach ${service} at ${url.host} (${cause}); ${remedy}`);
  }
}

/** A successful reply's JSON. The error never quotes the reply, which may hold a token. */
export function replyOf<T>(schema: z.ZodMiniType<T>, body: string, service: string): T {
  const reply = schema.safeParse(parseJson(body.replace(BOM, '')));
  if (reply.success) return reply.data;
  throw new TfauthError(`${service} sent a reply that tfauth cannot read; is something else answering?`);
}

const Refusal = z.union([
  z.object({ error_description: z.string() }),
  z.object({ error: z.object({ code: z.string(), message: z.string() }) }),
  z.object({ message: z.string() }),
]);

/** The first line of what a service said in refusing, without the secrets that it was sent. */
export function refusalOf({ status, body }: HttpResponse, ...secrets: readonly string[]): string {
  const { data } = Refusal.safeParse(parseJson(body.replace(BOM, '')));
  if (!data) return `HTTP ${status}`;
  const said =
    'error_description' in data
      ? data.error_description
      : 'error' in data
        ? `${data.error.code}: ${data.error.message}`
        : data.message;
  const safe = redact(secrets.reduce((text, secret) => text.replaceAll(secret, '[redacted]'), said));
  return `HTTP ${status}, ${safe.split(/[\r\n]| Trace ID:/)[0]?.slice(0, 400)}`;
}

/** `source` is the argument that gave the URL. */
export function urlOf(text: string, source: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new TfauthError(`${source} must be an http or https URL`);
}
