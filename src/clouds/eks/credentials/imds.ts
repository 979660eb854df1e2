import { SECOND } from '../../../base/duration.ts';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { httpUrl } from '../../../base/http/url.ts';
import { withTimeout } from '../../../base/timeout.ts';
import { DIRECT } from '../../http.ts';
import type { AwsConfig } from '../config.ts';
import { callAws } from '../http.ts';
import { type AwsCredentials, parseCredentials } from './types.ts';

const ROLES = '/latest/meta-data/iam/security-credentials/';
/** Outside EC2, the metadata address neither answers nor refuses. */
const TIMEOUT = 2 * SECOND;

/** Gets the credentials of the EC2 instance that tfauth runs on. */
export async function instanceCredentials(config: AwsConfig, signal: AbortSignal): Promise<AwsCredentials> {
  const base = metadataUrl(config);
  if (!base) throw noCredentials('instance metadata is switched off');
  const ask = async (method: string, path: string, headers: Record<string, string>) => {
    const call = { method, headers, route: DIRECT, once: true };
    const reply = await withTimeout(TIMEOUT, signal, (limit) =>
      callAws(new URL(path, base), call, config, limit),
    ).catch(() => undefined);
    return reply?.status === 200 ? reply.body.trim() : undefined;
  };

  const token = await ask('PUT', '/latest/api/token', { 'x-aws-ec2-metadata-token-ttl-seconds': '60' });
  const v1Disabled =
    firstSet(config.env, 'AWS_EC2_METADATA_V1_DISABLED') ?? config.profile.ec2_metadata_v1_disabled;
  if (!token && v1Disabled?.toLowerCase() === 'true') throw noCredentials('instance metadata gave no token');
  const headers: Record<string, string> = token ? { 'x-aws-ec2-metadata-token': token } : {};
  const role = (await ask('GET', ROLES, headers))?.split('\n')[0];
  const credentials = role && parseCredentials((await ask('GET', ROLES + role, headers)) ?? '');
  if (!credentials) throw noCredentials('instance metadata offers no role');
  return credentials;
}

/** Returns undefined if the configuration switches instance metadata off. */
export function metadataUrl({ args, env, profile }: AwsConfig): URL | undefined {
  if (args.flag('skip_metadata_api_check') ?? env.AWS_EC2_METADATA_DISABLED?.toLowerCase() === 'true')
    return undefined;
  const option = (name: string, ...older: string[]) =>
    args.text(name) ?? firstSet(env, `AWS_${name.toUpperCase()}`, ...older) ?? profile[name];
  const ipv6 = option('ec2_metadata_service_endpoint_mode')?.toLowerCase() === 'ipv6';
  const standard = ipv6 ? 'http://[fd00:ec2::254]' : 'http://169.254.169.254';
  return httpUrl(
    option('ec2_metadata_service_endpoint', 'AWS_METADATA_URL') ?? standard,
    'the EC2 metadata endpoint',
  );
}

function noCredentials(reason: string): TfauthError {
  return new TfauthError(
    `found no AWS credentials, and ${reason}. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY`,
  );
}
