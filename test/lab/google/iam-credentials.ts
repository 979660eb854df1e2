import type { Request } from '../serve.ts';
import type { Directory } from './directory.ts';
import { apiError } from './errors.ts';

const ACCOUNT_NAME = /^projects\/-\/serviceAccounts\/([^/]+)$/;
const PERMISSION = 'iam.serviceAccounts.getAccessToken';

/** generateAccessToken. Each link, from the caller through the delegates, must be allowed by the next. */
export function answerIamCredentials(request: Request, directory: Directory) {
  let holder = directory.caller(request);
  const target = decodeURIComponent(request.url.pathname).match(/^\/v1\/(.+):generateAccessToken$/)?.[1];
  if (request.method !== 'POST' || !target) throw apiError(404, 'Method not found.');
  const { delegates, scope, lifetime } = JSON.parse(request.body);
  for (const name of [...(delegates ?? []), target]) {
    const email = ACCOUNT_NAME.exec(name)?.[1];
    if (!email) throw apiError(400, 'Request contains an invalid argument.');
    const next = directory.accounts.get(email);
    if (!next?.tokenCreators.includes(holder.name) || directory.isDenied(holder, PERMISSION))
      throw apiError(403, `Permission '${PERMISSION}' denied on resource (or it may not exist).`);
    holder = next;
  }
  const seconds = Number(/^(\d+)s$/.exec(lifetime ?? '3600s')?.[1]);
  if (!(seconds <= 3600)) throw apiError(400, 'The requested lifetime is not allowed.');
  const grant = directory.issue(holder, scope ?? [], seconds * 1000);
  return { accessToken: grant.token, expireTime: new Date(grant.expiresAt).toISOString() };
}
