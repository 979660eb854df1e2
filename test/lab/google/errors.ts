import type { Reply } from '../serve.ts';

/** A refusal, carried up to the server as the reply that Google would give. */
export class GoogleError extends Error {
  readonly reply: Reply;

  constructor(status: number, body: unknown) {
    super(JSON.stringify(body));
    this.reply = { status, body };
  }
}

const STATUS_WORDS = {
  400: 'INVALID_ARGUMENT',
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
};

export const apiError = (code: keyof typeof STATUS_WORDS, message: string) =>
  new GoogleError(code, { error: { code, message, status: STATUS_WORDS[code] } });

export const oauthError = (error: string, description: string) =>
  new GoogleError(400, { error, error_description: description });
