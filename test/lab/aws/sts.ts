import type { Reply } from '../serve.ts';
import { AwsError } from './error.ts';
import type { Iam, Identity, Role } from './iam.ts';

type Params = Readonly<Record<string, string | undefined>>;

const HOUR_SECONDS = 3600;

/** Answers one STS action. Only AssumeRoleWithWebIdentity comes without a caller. */
export function answerSts(action: string, params: Params, caller: Identity | undefined, iam: Iam): Reply {
  const result = perform(action, params, caller, iam);
  return xml(200, `${action}Response`, {
    [`${action}Result`]: result,
    ResponseMetadata: { RequestId: 'lab' },
  });
}

export function stsError({ status, code, message }: AwsError): Reply {
  const error = { Type: status < 500 ? 'Sender' : 'Receiver', Code: code, Message: message };
  return xml(status, 'ErrorResponse', { Error: error, RequestId: 'lab' });
}

function perform(action: string, params: Params, caller: Identity | undefined, iam: Iam): object {
  const role = iam.roles.get(params.RoleArn ?? '');
  if (action === 'GetCallerIdentity' && caller) {
    return { Arn: caller.arn, UserId: caller.userId, Account: caller.arn.split(':')[4] };
  }
  if (action === 'AssumeRole' && caller) {
    const trusted = role?.trusts?.some(({ arn }) => arn === caller.principal);
    if (!role || !trusted || (role.externalId !== undefined && role.externalId !== params.ExternalId)) {
      const denial = `User: ${caller.arn} is not authorized to perform: sts:AssumeRole on resource: ${params.RoleArn}`;
      throw new AwsError(403, 'AccessDenied', denial);
    }
    const isChained = caller.sessionToken !== undefined;
    return assume(role, params, isChained ? HOUR_SECONDS : role.maxSessionSeconds, iam);
  }
  if (action === 'AssumeRoleWithWebIdentity') {
    if (!role || !trustsWebIdentity(role, params.WebIdentityToken ?? '')) {
      throw new AwsError(403, 'AccessDenied', 'Not authorized to perform sts:AssumeRoleWithWebIdentity');
    }
    return assume(role, params, role.maxSessionSeconds, iam);
  }
  throw new AwsError(400, 'InvalidAction', `Could not find operation ${action} for version 2011-06-15`);
}

function trustsWebIdentity(
  { webIdentityTokens, federation, audience = 'sts.amazonaws.com' }: Role,
  token: string,
) {
  const { claims, hasEnded } = federation?.verify(token) ?? {};
  if (!claims) return webIdentityTokens?.includes(token);
  if (hasEnded) {
    const times = `current date/time ${Math.floor(Date.now() / 1000)} must be before the expiration date/time ${claims.exp}`;
    throw new AwsError(400, 'ExpiredTokenException', `Token expired: ${times}`);
  }
  if (claims.aud !== audience) throw new AwsError(400, 'InvalidIdentityToken', 'Incorrect token audience');
  return claims.sub === federation?.subject;
}

function assume(role: Role, params: Params, maxSeconds: number | undefined, iam: Iam): object {
  const name = params.RoleSessionName ?? '';
  const seconds = Number(params.DurationSeconds ?? HOUR_SECONDS);
  if (!/^[\w+=,.@-]{2,64}$/.test(name)) {
    throw invalid(`Value '${name}' at 'roleSessionName' failed to satisfy constraint`);
  }
  if (!Number.isInteger(seconds) || seconds < 900) {
    throw invalid(`Value '${seconds}' at 'durationSeconds' failed to satisfy constraint`);
  }
  if (seconds > (maxSeconds ?? HOUR_SECONDS)) {
    throw invalid('The requested DurationSeconds exceeds the MaxSessionDuration set for this role.');
  }
  const session = iam.startSession(role, { name, lifetimeMs: seconds * 1000 });
  return {
    Credentials: {
      AccessKeyId: session.accessKeyId,
      SecretAccessKey: session.secretAccessKey,
      SessionToken: session.sessionToken,
      Expiration: new Date(session.statedExpiry ?? session.expiresAt ?? 0).toISOString(),
    },
    AssumedRoleUser: { Arn: session.arn, AssumedRoleId: session.userId },
  };
}

const invalid = (message: string) => new AwsError(400, 'ValidationError', message);

function xml(status: number, root: string, content: object): Reply {
  const body = `<${root} xmlns="https://sts.amazonaws.com/doc/2011-06-15/">${elements(content)}</${root}>`;
  return { status, headers: { 'content-type': 'text/xml' }, body };
}

function elements(value: unknown): string {
  if (typeof value !== 'object' || value === null) {
    return String(value).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  }
  return Object.entries(value)
    .map(([name, child]) => `<${name}>${elements(child)}</${name}>`)
    .join('');
}
