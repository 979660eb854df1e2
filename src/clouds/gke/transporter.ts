import { type Credentials, gaxios } from 'google-auth-library';
import * as z from 'zod/mini';
import type { AccessToken } from '../cloud.ts';
import { parseReply } from '../http.ts';
import { type Context, callGoogle } from './http.ts';

const issued = z.object({ access_token: z.string().check(z.minLength(1)), expiry_date: z.number() });

/**
 * Sends the requests of google-auth-library, whose own transport takes proxies from this process's environment,
 * follows redirects, and can be told to log tokens.
 */
export class Transporter extends gaxios.Gaxios {
  /** `address` replaces an endpoint that the library has built in. */
  constructor(
    private readonly context: Context,
    private readonly address?: string,
  ) {
    super();
  }

  override async request<T>(options: gaxios.GaxiosOptions = {}): gaxios.GaxiosPromise<T> {
    const { url, method, data } = options;
    const isForm = data instanceof URLSearchParams;
    const headers = Object.fromEntries(gaxios.Gaxios.mergeHeaders(options.headers));
    headers['content-type'] = isForm ? 'application/x-www-form-urlencoded' : 'application/json';
    const body = isForm ? data.toString() : JSON.stringify(data);
    const address = this.address ?? String(url);
    const response = await callGoogle(address, { method, headers, body }, this.context);
    const reply = parseReply(z.looseObject({}), response, new URL(address).host);
    return { status: 200, data: reply } as gaxios.GaxiosResponse<T>;
  }
}

/** Validates a token, which the library passes on from the server unchecked. */
export function issuedToken(credentials: Credentials): AccessToken {
  const { access_token, expiry_date } = parseReply(issued, credentials, "Google's token service");
  return { token: access_token, expiresAt: expiry_date };
}
