import { TfauthError } from '../../base/errors.ts';
import { httpUrl } from '../../base/http/url.ts';
import { redact } from '../../base/redact.ts';
import {
  type Call,
  type CallContext,
  type CloudResponse,
  callCloud,
  isBusy,
  UnreachableError,
} from '../http.ts';
import { type Login, LoginEndedError } from '../login.ts';

export interface Context extends CallContext {
  /** Whatever reads a relative path or runs a program sets this. */
  folderBound?: boolean;
}

/** A response other than success. */
export class ResponseError extends TfauthError {
  /** A copy of the message, which Google's library rewrites. */
  readonly reason: string = this.message;
  readonly status: number;
  readonly errorCode: string | undefined;

  constructor(url: URL, { status, errorCode, errorText }: CloudResponse) {
    super(`${url.host} answered ${status}${errorText ? ` (${errorText})` : ''}`);
    this.status = status;
    this.errorCode = errorCode;
  }
}

/** Returns the body of a successful response, and rejects any other. */
export async function callGoogle(address: string, call: Call, context: Context): Promise<string> {
  const url = httpUrl(address, `"${redact(address.split('?')[0] ?? '')}" in the Google settings`);
  const response = await callCloud(url, call, context);
  if (response.status >= 200 && response.status < 300) return response.body;
  throw new ResponseError(url, response);
}

/**
 * Runs an action that calls Google. If a call fails, the error says what was tried and how to fix it.
 * `endedLogin` names the login, if a refusal means that it is over.
 */
export async function step<T>(
  aim: string,
  remedy: string,
  action: () => Promise<T>,
  endedLogin?: (refusal: ResponseError) => Login | undefined,
): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (error instanceof UnreachableError) throw new TfauthError(`cannot ${aim}: ${error.reason}`);
    if (!(error instanceof ResponseError)) throw error;
    const login = endedLogin?.(error);
    if (login) throw new LoginEndedError(login, `cannot ${aim}: ${error.reason}`);
    throw new TfauthError(
      `cannot ${aim}: ${error.reason}; ${isBusy(error.status) ? 'try again later' : remedy}`,
    );
  }
}
