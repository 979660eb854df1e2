import * as z from 'zod/mini';
import { lazily } from '../base/cached.ts';
import { codeOf, messageOf } from '../base/errors.ts';
import { type Route, send } from '../base/http/send.ts';
import { clusterUrl } from '../base/http/url.ts';
import { parseJson } from '../base/json.ts';
import { redact } from '../base/redact.ts';

export interface ClusterAccess {
  /** The host as a provider takes it: the scheme may be missing, and a path may follow. */
  readonly host: string;
  readonly route: Route;
  /** What the provider trusts when the route has no CA. */
  readonly roots: () => Promise<string>;
  /** The headers with which the provider acts as another user. */
  readonly impersonation?: Impersonation | undefined;
}

export type Impersonation = Readonly<Record<string, string[]>>;

interface Answer {
  /** Milliseconds that this machine's clock is ahead of the cluster's, to about a second. */
  readonly clockSkew?: number | undefined;
}

export interface Unreachable extends Answer {
  readonly outcome: 'unreachable';
  readonly reason: 'dns' | 'timeout' | 'connection-refused' | 'tls' | 'network';
  readonly detail: string;
}

export interface Unknown extends Answer {
  readonly outcome: 'unknown';
  readonly detail: string;
}

export type ProbeResult =
  | (Answer & {
      readonly outcome: 'accepted';
      readonly username?: string | undefined;
      readonly groups?: readonly string[] | undefined;
    })
  | (Answer & { readonly outcome: 'refused' })
  | (Answer & { readonly outcome: 'anonymous' })
  | Unreachable
  | Unknown;

export interface Answered extends Answer {
  readonly outcome: 'answered';
  readonly status: number;
  /** The parsed JSON, which is not validated. It is undefined when the reply is not JSON. */
  readonly body: unknown;
}

export type ClusterReply = Answered | Unreachable | Unknown;

const REVIEW_PATH = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const REVIEW = JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' });

const review = lazily(() =>
  z.object({
    status: z.object({
      userInfo: z.object({ username: z.string(), groups: z.optional(z.array(z.string())) }),
    }),
  }),
);
const failure = lazily(() => z.object({ kind: z.literal('Status'), message: z.optional(z.string()) }));
const versions = lazily(() => z.object({ kind: z.literal('APIVersions') }));

/** Asks a cluster which user the token belongs to. This stores nothing there, and never rejects. */
export async function probeCluster(
  access: ClusterAccess,
  token: string | undefined,
  signal: AbortSignal,
): Promise<ProbeResult> {
  let reply = await ask(access, token, REVIEW_PATH, signal, { body: REVIEW });
  // Kubernetes before 1.28 has no SelfSubjectReview, but every authenticated user may read `/api`.
  if (reply.outcome === 'answered' && reply.status === 404) reply = await ask(access, token, '/api', signal);
  if (reply.outcome !== 'answered') return reply;
  return {
    ...readProbe(reply, Boolean(token || access.route.clientCertificate)),
    clockSkew: reply.clockSkew,
  };
}

/** Reads a path such as `/api/v1/namespaces?limit=1`. Never rejects. */
export function clusterGet(
  access: ClusterAccess,
  token: string | undefined,
  path: string,
  signal: AbortSignal,
): Promise<ClusterReply> {
  return ask(access, token, path, signal);
}

/** Posts a review, which the cluster answers and does not store. Never rejects. */
export function clusterReview(
  access: ClusterAccess,
  token: string | undefined,
  path: string,
  review: object,
  signal: AbortSignal,
): Promise<ClusterReply> {
  return ask(access, token, path, signal, { body: JSON.stringify(review) });
}

/** Replaces an object. Never rejects. */
export function clusterPut(
  access: ClusterAccess,
  token: string | undefined,
  path: string,
  object: object,
  signal: AbortSignal,
): Promise<ClusterReply> {
  return ask(access, token, path, signal, { method: 'PUT', body: JSON.stringify(object) });
}

/** Lists objects' metadata only, so that tfauth never receives the contents of a secret. */
export function clusterList(
  access: ClusterAccess,
  token: string | undefined,
  path: string,
  signal: AbortSignal,
): Promise<ClusterReply> {
  const accept = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
  return ask(access, token, path, signal, { accept });
}

/** The one spelling of a host: a URL with no slash at its end. */
export function normalHost(host: string | undefined): string | undefined {
  return host ? clusterUrl(host)?.href.replace(/\/$/, '') : undefined;
}

export function isSameHost(a: string | undefined, b: string | undefined): boolean {
  return normalHost(a) !== undefined && normalHost(a) === normalHost(b);
}

function readProbe({ status, body }: Answered, hasCredential: boolean): ProbeResult {
  if (status === 401) return { outcome: hasCredential ? 'refused' : 'anonymous' };
  const user = status < 300 ? review().safeParse(body).data?.status.userInfo : undefined;
  // A firewall or a proxy says 403 too, but not in the API server's format.
  const denial = status === 403 ? failure().safeParse(body).data : undefined;
  if (!user && !denial && !(status === 200 && versions().safeParse(body).success)) {
    return {
      outcome: 'unknown',
      detail: `the host answered with HTTP ${status} and did not say who was asking`,
    };
  }
  const username = user?.username ?? /User "([^"]+)"/.exec(denial?.message ?? '')?.[1];
  const anonymous = username === undefined ? !hasCredential : username === 'system:anonymous';
  return anonymous ? { outcome: 'anonymous' } : { outcome: 'accepted', username, groups: user?.groups };
}

async function ask(
  { host, route, roots, impersonation }: ClusterAccess,
  token: string | undefined,
  path: string,
  signal: AbortSignal,
  {
    body,
    method = body ? 'POST' : 'GET',
    accept = 'application/json',
  }: Partial<Record<'body' | 'method' | 'accept', string>> = {},
): Promise<ClusterReply> {
  const base = clusterUrl(host);
  if (!base) return { outcome: 'unknown', detail: redact(`the host ${JSON.stringify(host)} is not a URL`) };
  if (token && base.protocol === 'http:') {
    return { outcome: 'unknown', detail: `${base.origin} is plain http, over which no token is sent` };
  }
  try {
    const url = new URL(`${base.origin}${base.pathname.replace(/\/$/, '')}/${path.replace(/^\//, '')}`);
    const headers = {
      accept,
      'user-agent': 'tfauth',
      ...impersonation,
      ...(body && { 'content-type': 'application/json' }),
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const trusted = { ...route, ca: route.ca || (await roots()) };
    const response = await send(url, { method, headers, body, route: trusted, signal });
    const date = Date.parse(response.headers.date ?? '');
    // The Date header is rounded down to a second, which is 500 ms on average.
    const clockSkew = Number.isNaN(date) ? undefined : Date.now() - date - 500;
    return { outcome: 'answered', status: response.status, body: parseJson(response.body), clockSkew };
  } catch (error) {
    return explainFailure(error, signal);
  }
}

const REASONS: readonly (readonly [RegExp, Unreachable['reason']])[] = [
  [/^(?:ENOTFOUND|EAI_)/, 'dns'],
  [/^ETIMEDOUT$/, 'timeout'],
  [/^ECONNREFUSED$/, 'connection-refused'],
  [/CERT|TLS|SSL|^EPROTO$|^UNABLE_TO_|^INVALID_(?:CA|PURPOSE)$/, 'tls'],
  [/^E(?:CONN|HOST|NET|PIPE|ADDR)/, 'network'],
];

function explainFailure(error: unknown, signal: AbortSignal): Unreachable | Unknown {
  if (signal.aborted) {
    return signal.reason instanceof Error && signal.reason.name === 'TimeoutError'
      ? { outcome: 'unreachable', reason: 'timeout', detail: 'no answer in time' }
      : { outcome: 'unknown', detail: 'the request was cancelled' };
  }
  const code = codeOf(error) ?? '';
  const detail = redact(messageOf(error).trim() || code);
  const reason = REASONS.find(([pattern]) => pattern.test(code))?.[1];
  return reason ? { outcome: 'unreachable', reason, detail } : { outcome: 'unknown', detail };
}
