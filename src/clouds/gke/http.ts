import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { type HttpRequest, type HttpResponse, type Route, send } from '../../base/http/send.ts';
import { trustedRoots } from '../../base/http/trust.ts';
import { parseJson } from '../../base/json.ts';
import { redact } from '../../base/redact.ts';
import type { Session } from './session.ts';

const RETRY_DELAYS = [100, 400];
const SECRET_FIELDS = ['assertion', 'client_secret', 'refresh_token', 'subject_token'];

const oauthError = z.object({ error: z.string(), error_description: z.optional(z.string()) });
const apiError = z.object({ error: z.object({ status: z.string(), message: z.string() }) });

export type Call = Pick<HttpRequest, 'method' | 'headers' | 'body'> & { readonly direct?: boolean };

/** A reply other than success. `word` is Google's own name for it, which a proxy's error page lacks. */
export class Refusal extends TfauthError {
  readonly status: number;
  readonly word: string | undefined;
  /** The message as it was made: the library rewrites `message` on the way up. */
  readonly reason: string;

  constructor(url: URL, call: Call, response: HttpResponse) {
    const { word, detail } = readError(response.body);
    const said = withoutSecrets([word, detail].filter(Boolean).join(': '), call).slice(0, 300);
    super(`${url.host} answered ${response.status}${said && ` (${said})`}`);
    this.status = response.status;
    this.word = word;
    this.reason = this.message;
  }
}

export class Unreachable extends TfauthError {
  readonly reason: string = this.message;
}

/** One successful exchange over the provider's route, tried again when the server is busy. */
export async function call(address: string, request: Call, session: Session): Promise<HttpResponse> {
  const url = parseUrl(address);
  const route = request.direct ? {} : await routeTo(url, session);
  for (let attempt = 0; ; attempt++) {
    const response = await send(url, { ...request, route, signal: session.signal }).catch((error) => {
      const remedy = /CERT|SIGNATURE/.test(codeOf(error) ?? '')
        ? 'if a proxy inspects TLS, name its CA in SSL_CERT_FILE'
        : 'check the network, HTTPS_PROXY and NO_PROXY';
      const cause = session.signal.aborted ? 'no answer in time' : messageOf(error) || codeOf(error);
      throw new Unreachable(redact(`cannot reach ${url.host} (${cause}); ${remedy}`));
    });
    if (response.status >= 200 && response.status < 300) return response;
    const delay = RETRY_DELAYS[attempt];
    if (!isBusy(response.status) || delay === undefined) throw new Refusal(url, request, response);
    await sleep(delay, undefined, { signal: session.signal });
  }
}

/** Runs one step, and words its failure as what was tried, what came of it, and what fixes a refusal. */
export async function step<T>(aim: string, remedy: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (error instanceof Unreachable) throw new TfauthError(`cannot ${aim}: ${error.reason}`);
    if (!(error instanceof Refusal)) throw error;
    throw new TfauthError(
      `cannot ${aim}: ${error.reason}; ${isBusy(error.status) ? 'try again later' : remedy}`,
    );
  }
}

export function parseReply<T>(schema: z.ZodMiniType<T>, reply: unknown, sender: string): T {
  const result = schema.safeParse(reply);
  if (result.success) return result.data;
  throw new TfauthError(`${sender} sent a reply that tfauth cannot read; check its address and any proxy`);
}

function isBusy(status: number): boolean {
  return status === 429 || status >= 500;
}

function parseUrl(address: string): URL {
  if (/^https?:\/\//i.test(address) && URL.canParse(address)) return new URL(address);
  const shown = redact(address.split('?')[0] ?? '');
  throw new TfauthError(`"${shown}" is not an http or https URL; correct it in the Google settings`);
}

async function routeTo(url: URL, { env, cwd }: Session): Promise<Route> {
  const proxy = proxyFor(url, proxySettings(env));
  const secure = url.protocol === 'https:' || proxy?.startsWith('https:');
  return { proxy, ca: secure ? await trustedRoots(env, cwd) : undefined };
}

function readError(body: string): { word?: string; detail?: string | undefined } {
  const reply = parseJson(body);
  const oauth = oauthError.safeParse(reply).data;
  if (oauth) return { word: oauth.error, detail: oauth.error_description };
  const api = apiError.safeParse(reply).data?.error;
  return api ? { word: api.status, detail: api.message } : {};
}

function withoutSecrets(text: string, { body, headers }: Call): string {
  const form = new URLSearchParams(body);
  const secrets = [...SECRET_FIELDS.map((name) => form.get(name)), headers?.authorization?.split(' ')[1]];
  const clean = secrets.reduce<string>(
    (rest, secret) => (secret ? rest.replaceAll(secret, '[redacted]') : rest),
    text,
  );
  return redact(clean).replace(/[\s\p{Cc}]+/gu, ' ');
}
