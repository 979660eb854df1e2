import { setTimeout as sleep } from 'node:timers/promises';
import type * as z from 'zod/mini';
import { SECOND } from '../base/duration.ts';
import type { Environment } from '../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../base/errors.ts';
import { proxyFor, proxySettings } from '../base/http/proxy.ts';
import { type HttpRequest, type HttpResponse, type Route, send } from '../base/http/send.ts';
import { trustedRoots } from '../base/http/trust.ts';
import { isRecord, parseJson } from '../base/json.ts';
import { redact } from '../base/redact.ts';

/** Terraform's environment and working folder, which decide the proxy and the trusted roots. */
export interface CallContext {
  readonly env: Environment;
  readonly cwd: string;
  readonly signal: AbortSignal;
}

export interface Call extends Pick<HttpRequest, 'method' | 'body'> {
  readonly headers?: Readonly<Record<string, string>>;
  /** What an error calls the server, beside its host. */
  readonly service?: string;
  /** Replaces parts of the route that the environment gives. */
  readonly route?: Route;
  /** The provider's own ways to name a CA, for an error to suggest. */
  readonly caOptions?: string;
  /** Set by a caller that has retries of its own. */
  readonly once?: boolean;
}

export interface CloudResponse extends HttpResponse {
  /** The cloud's own name for the error, which a proxy's error page lacks. */
  readonly errorCode?: string | undefined;
  /** The error's name and description on one line, without the secrets of the request. */
  readonly errorText?: string | undefined;
}

/** The route to a metadata service, which is never reached through a proxy. */
export const DIRECT: Route = { proxy: undefined };

/** The delays are short because a provider is waiting. The broker retries through longer faults. */
const RETRY_DELAYS = [200, 800];
/** A server that asks for a longer pause than this is left to the caller's own retries. */
const LONGEST_DELAY = SECOND;
const SECRET_FIELDS = ['assertion', 'client_assertion', 'client_secret', 'refresh_token', 'subject_token'];

/** Sends a request by the route that a provider would take, and repeats it while the server is busy. */
export async function callCloud(url: URL, call: Call, context: CallContext): Promise<CloudResponse> {
  const { env, cwd, signal } = context;
  const route = { proxy: proxyFor(url, proxySettings(env)), ...call.route };
  const usesTls = url.protocol === 'https:' || route.proxy?.startsWith('https:');
  if (usesTls) route.ca ??= await trustedRoots(env, cwd);
  try {
    let response = await send(url, { ...call, route, signal });
    for (const delay of call.once ? [] : RETRY_DELAYS) {
      if (!isBusy(response.status) || retryAfter(response) > LONGEST_DELAY) break;
      await sleep(delay, undefined, { signal });
      response = await send(url, { ...call, route, signal });
    }
    return response.status === 200 ? response : { ...response, ...readError(response.body, call) };
  } catch (error) {
    const server = `${call.service ? `${call.service} at ` : ''}${url.host}${route.proxy ? ' through the proxy' : ''}`;
    const code = codeOf(error);
    const remedy = isUntrusted(error)
      ? `name its CA in ${call.caOptions ?? 'SSL_CERT_FILE'}`
      : 'check the network, HTTPS_PROXY and NO_PROXY';
    const problem = signal.aborted
      ? `${server} did not answer in time`
      : `cannot reach ${server} (${redact(messageOf(error)) || code})`;
    throw new UnreachableError(`${problem}; ${remedy}`, code);
  }
}

/** A failure that may pass. */
export class TemporaryError extends TfauthError {
  /** `retryAfter` is how many milliseconds the server asked to be left alone. */
  constructor(
    message: string,
    readonly retryAfter = 0,
  ) {
    super(message);
  }
}

export class UnreachableError extends TemporaryError {
  /** A copy of the message, which Google's library rewrites. */
  readonly reason: string = this.message;

  /** The AWS SDK decides by the system's `code` whether to try again. */
  constructor(
    message: string,
    readonly code: string | undefined,
  ) {
    super(message);
  }
}

/** Whether the server's certificate was refused, which no wait will change. */
export function isUntrusted(error: unknown): boolean {
  return /CERT|SELF_SIGNED|SIGNATURE/.test(codeOf(error) ?? '');
}

export function isBusy(status: number): boolean {
  return status === 429 || status >= 500;
}

/** How long the server asks to be left alone, in milliseconds. */
export function retryAfter({ headers }: HttpResponse): number {
  return Number(headers['retry-after']) * SECOND || 0;
}

/** Validates a reply, given as JSON text or parsed. The error never quotes it, since it may hold a token. */
export function parseReply<Reply>(schema: z.ZodMiniType<Reply>, reply: unknown, sender: string): Reply {
  const result = schema.safeParse(typeof reply === 'string' ? parseBody(reply) : reply);
  if (result.success) return result.data;
  throw new TfauthError(`${sender} sent a reply that tfauth cannot read; check its address and any proxy`);
}

/** Describes a failed response, as in `HTTP 400, invalid_grant: ...`. */
export function describeFailure({ status, errorText }: CloudResponse): string {
  return errorText ? `HTTP ${status}, ${errorText}` : `HTTP ${status}`;
}

/** Reads the error formats of OAuth, Google's APIs, Azure's APIs and the CI systems. */
function readError(body: string, call: Call): Pick<CloudResponse, 'errorCode' | 'errorText'> {
  const reply = parseBody(body);
  if (!isRecord(reply)) return {};
  const { error } = reply;
  const [errorCode, detail] = (
    isRecord(error)
      ? [error.status ?? error.code, error.message]
      : [error, reply.error_description ?? reply.message]
  ).map((field) => (typeof field === 'string' ? field : undefined));
  const form = new URLSearchParams(call.body);
  const secrets = [
    ...SECRET_FIELDS.map((name) => form.get(name)),
    call.headers?.authorization?.split(' ')[1],
  ];
  let text = [errorCode, detail].filter(Boolean).join(': ');
  for (const secret of secrets) if (secret) text = text.replaceAll(secret, '[redacted]');
  const line = redact(text).replace(/[\s\p{Cc}]+/gu, ' ');
  return { errorCode, errorText: line.replace(/ Trace ID:.*/, '').slice(0, 400) };
}

/** Some Azure services begin their JSON with a byte order mark. */
function parseBody(body: string): unknown {
  return parseJson(body.replace(/^\uFEFF/, ''));
}
