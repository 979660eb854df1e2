import { AwsRequestSigner, type AwsSecurityCredentials, gaxios } from 'google-auth-library';
import * as z from 'zod/mini';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { parseReply } from '../../http.ts';
import { callGoogle, step } from '../http.ts';
import type { Session } from '../session.ts';
import type { CredentialSource, ExternalAccount } from './schema.ts';

const VERIFICATION_URL = 'https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15';
const REMEDY = 'set AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the instance a role';

const roleKeys = z.object({ AccessKeyId: z.string(), SecretAccessKey: z.string(), Token: z.string() });

/** A signed GetCallerIdentity request, which Google sends on to AWS. */
export async function awsSubjectToken(account: ExternalAccount, session: Session): Promise<string> {
  const source = account.credential_source;
  const region =
    firstSet(session.env, 'AWS_REGION', 'AWS_DEFAULT_REGION') ??
    (await askInstance(source.region_url, source, session)).slice(0, -1);
  const url = (source.regional_cred_verification_url || VERIFICATION_URL).replace('{region}', region);
  const signer = new AwsRequestSigner(() => awsKeys(source, session), region);
  const signed = await signer.getRequestOptions({ url, method: 'POST' });
  const all = gaxios.Gaxios.mergeHeaders(
    { 'x-goog-cloud-target-resource': account.audience },
    signed.headers,
  );
  const headers = [...all].map(([key, value]) => ({ key, value }));
  return encodeURIComponent(JSON.stringify({ url, method: 'POST', headers }));
}

async function awsKeys(source: CredentialSource, session: Session): Promise<AwsSecurityCredentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = session.env;
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, token: session.env.AWS_SESSION_TOKEN };
  const role = await askInstance(source.url, source, session);
  const reply = await askInstance(`${source.url}/${role}`, source, session);
  const keys = parseReply(roleKeys, reply, 'the AWS metadata service');
  return { accessKeyId: keys.AccessKeyId, secretAccessKey: keys.SecretAccessKey, token: keys.Token };
}

function askInstance(url: string | undefined, source: CredentialSource, session: Session): Promise<string> {
  if (!url) throw new TfauthError(`the Google credentials need an AWS identity and region; ${REMEDY}`);
  return step('read the AWS identity for Google', REMEDY, async () => {
    const headers: Record<string, string> = {};
    if (source.imdsv2_session_token_url) {
      const request = { method: 'PUT', headers: { 'x-aws-ec2-metadata-token-ttl-seconds': '300' } };
      headers['x-aws-ec2-metadata-token'] = await callGoogle(
        source.imdsv2_session_token_url,
        request,
        session,
      );
    }
    return (await callGoogle(url, { headers }, session)).trim();
  });
}
