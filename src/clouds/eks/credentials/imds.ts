import { SECOND } from '../../../base/duration.ts';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { httpUrl } from '../../../base/http/url.ts';
import { withTimeout } from '../../../base/timeout.ts';
import { DIRECT } from '../../http.ts';
import type { Settings } from '../config.ts';
import { callAws } from '../http.ts';
import { parseSession } from './reply.ts';
import type { Session } from './types.ts';

const ROLES = '/latest/meta-data/iam/security-credentials/';
/** Away from EC2 nothing answers at all. */
const TIMEOUT = 2 * SECOND;

/** The role of the EC2 instance that this runs on. */
export async function instanceSession(settings: Settings, signal: AbortSignal): Promise<Session> {
  const base = metadataUrl(settings);
  if (!base) throw noLogin('instance metadata is switched off');
  const ask = async (method: string, path: string, headers: Record<string, string>) => {
    const call = { method, headers, route: DIRECT, once: true };
    const reply = await withTimeout(TIMEOUT, signal, (limit) =>
      callAws(new URL(path, base), call, settings, limit),
    ).catch(() => undefined);
    return reply?.status === 200 ? reply.body.trim() : undefined;
  };

  const token = await ask('PUT', '/latest/api/token', { 'x-aws-ec2-metadata-token-ttl-seconds': '60' });
  const v1Disabled =
    firstSet(settings.env, 'AWS_EC2_METADATA_V1_DISABLED') ?? settings.profile.ec2_metadata_v1_disabled;
  if (!token && v1Disabled?.toLowerCase() === 'true') throw noLogin('instance metadata gave no token');
  const headers: Record<string, string> = token ? { 'x-aws-ec2-metadata-token': token } : {};
  const role = (await ask('GET', ROLES, headers))?.split('\n')[0];
  const session = role && parseSession((await ask('GET', ROLES + role, headers)) ?? '');
  if (!session) throw noLogin('instance metadata offers no role');
  return session;
}

/** Undefined when the settings forbid asking. */
export function metadataUrl({ args, env, profile }: Settings): URL | undefined {
  if (args.flag('skip_metadata_api_check') ?? env.AWS_EC2_METADATA_DISABLED?.toLowerCase() === 'true')
    return undefined;
  const context = (name: string, ...older: string[]) =>
    args.text(name) ?? firstSet(env, `AWS_${name.toUpperCase()}`, ...older) ?? profile[name];
  const ipv6 = context('ec2_metadata_service_endpoint_mode')?.toLowerCase() === 'ipv6';
  const standard = ipv6 ? 'http://[fd00:ec2::254]' : 'http://169.254.169.254';
  return httpUrl(
    context('ec2_metadata_service_endpoint', 'AWS_METADATA_URL') ?? standard,
    'the EC2 metadata endpoint',
  );
}

function noLogin(reason: string): TfauthError {
  return new TfauthError(
    `found no AWS credentials, and ${reason}. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`,
  );
}
