import { messageOf, TfauthError } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { redact } from '../../base/redact.ts';
import { isBusy, TemporaryError } from '../http.ts';
import type { AwsConfig, Endpoint } from './config.ts';
import { type Keys, RefusedCredentialsError } from './credentials/types.ts';
import { callAws } from './http.ts';

interface SdkRequest {
  readonly method: string;
  readonly path: string;
  readonly query?: Readonly<Record<string, string | string[] | null>>;
  readonly headers: Record<string, string>;
  readonly body?: string | Uint8Array;
}

const QUIET = 'AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED';

/** Builds an SDK client without its warning about Node 20. `create` is synchronous, so no child inherits the variable. */
export function withoutNodeWarning<Client>(create: () => Client): Client {
  const before = process.env[QUIET];
  process.env[QUIET] = 'true';
  try {
    return create();
  } finally {
    if (before === undefined) delete process.env[QUIET];
    else process.env[QUIET] = before;
  }
}

/** Sets every option that the SDK would otherwise take from this process's environment and home folder. */
export function sdkOptions(
  config: AwsConfig,
  endpoint: Endpoint,
  keys: Keys | undefined,
  signal: AbortSignal,
) {
  const { accessKeyId = '', secretAccessKey = '', sessionToken } = keys ?? {};
  return {
    credentials: { accessKeyId, secretAccessKey, sessionToken },
    endpoint: endpoint.url.href,
    region: endpoint.region,
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    defaultsMode: 'standard' as const,
    retryMode: 'standard',
    maxAttempts: 3,
    authSchemePreference: ['sigv4'],
    userAgentAppId: 'tfauth',
    defaultUserAgentProvider: async (): Promise<[string][]> => [['tfauth']],
    requestHandler: {
      async handle({ method, path, query = {}, headers, body }: SdkRequest) {
        const url = new URL(endpoint.url.origin);
        url.pathname = path;
        url.search = Object.entries(query)
          .flatMap(([name, values]) =>
            [values ?? ''].flat().map((value) => `${name}=${encodeURIComponent(value)}`),
          )
          .join('&');
        const text = body === undefined ? undefined : Buffer.from(body).toString();
        const reply = await callAws(url, { method, headers, body: text, once: true }, config, signal);
        return {
          response: { statusCode: reply.status, headers: reply.headers, body: Buffer.from(reply.body) },
        };
      },
    },
  };
}

const ENDED_KEYS = /^(?:ExpiredToken|InvalidClientTokenId|UnrecognizedClient)/;
const BAD_SIGNATURE = /^(?:SignatureDoesNotMatch|InvalidSignature)/;
const TEMPORARY = /^(?:Throttl|TooManyRequests|RequestLimit|IDPCommunication|Internal|ServiceUnavailable)/;

/** Rewords an SDK error. `whenDenied` is the remedy for a missing permission. */
export function callFailed(error: unknown, action: string, whenDenied: string): TfauthError {
  if (error instanceof TfauthError) return error;
  const name = error instanceof Error ? error.name : 'Error';
  // Further lines can quote the signed request, session token included.
  const detail = redact(messageOf(error).split('\n')[0] ?? '').replace(/\.$/, '');
  const problem = `cannot ${action}: ${name}: ${detail}`;
  if (ENDED_KEYS.test(name)) return new RefusedCredentialsError(problem);
  if (TEMPORARY.test(name) || isBusy(statusOf(error)))
    return new TemporaryError(`${problem}. Try again later`);
  let remedy = 'Check the settings, or try again later';
  if (/^(?:AccessDenied|InvalidIdentityToken)/.test(name)) remedy = whenDenied;
  if (BAD_SIGNATURE.test(name)) remedy = 'Check the secret key and the clock';
  return new TfauthError(`${problem}. ${remedy}`);
}

function statusOf(error: unknown): number {
  return isRecord(error) && isRecord(error.$metadata) ? Number(error.$metadata.httpStatusCode) : 0;
}
