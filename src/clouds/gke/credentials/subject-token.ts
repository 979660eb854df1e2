import { AwsRequestSigner, type AwsSecurityCredentials, gaxios } from 'google-auth-library';
import * as z from 'zod/mini';
import { firstSet } from '../../../base/environment.ts';
import { TfauthError } from '../../../base/errors.ts';
import { parseJson } from '../../../base/json.ts';
import { parseReply } from '../../http.ts';
import { type Context, callGoogle, step } from '../http.ts';
import { readText } from './read-file.ts';
import type { ExternalAccount, SubjectSource } from './schema.ts';

const VERIFICATION_URL = 'https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15';
const AWS_REMEDY = 'set AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the instance a role';

const roleKeys = z.object({ AccessKeyId: z.string(), SecretAccessKey: z.string(), Token: z.string() });

/** Gets the other issuer's token to exchange. The library's suppliers would use this process's environment and folder. */
export async function subjectToken(account: ExternalAccount, context: Context): Promise<string> {
  const source = account.credential_source;
  const { file, url, headers, executable } = source;
  if (source.environment_id === 'aws1') return awsSubjectToken(account, context);
  if (file) return extract(await readText(file, 'credential_source.file', context), source);
  if (url && !source.environment_id) {
    const remedy = 'check credential_source.url and its headers, which in CI last only as long as the job';
    const reply = await step('fetch the subject token', remedy, () =>
      callGoogle(url, { headers: headers ?? {} }, context),
    );
    return extract(reply, source);
  }
  if (executable)
    return (await import('./program-subject.ts')).programSubjectToken(account, executable, context);
  throw new TfauthError(
    "the Google credentials' credential_source is of a kind that tfauth cannot use; give a file, url, executable or aws1 source",
  );
}

function extract(text: string, { format }: SubjectSource): string {
  const field = format?.type === 'json' ? (format.subject_token_field_name ?? '') : undefined;
  const fields = z.record(z.string(), z.unknown()).safeParse(parseJson(text)).data;
  const token = field === undefined ? text.trim() : fields?.[field];
  if (typeof token === 'string' && token !== '') return token;
  const fault = field === undefined ? 'is empty' : `has no JSON field "${field}"`;
  throw new TfauthError(`the subject token ${fault}; check credential_source in the Google credentials`);
}

/** A signed GetCallerIdentity request, which Google sends on to AWS. */
async function awsSubjectToken(account: ExternalAccount, context: Context): Promise<string> {
  const source = account.credential_source;
  const region =
    firstSet(context.env, 'AWS_REGION', 'AWS_DEFAULT_REGION') ??
    (await askInstance(source.region_url, source, context)).slice(0, -1);
  const url = (source.regional_cred_verification_url || VERIFICATION_URL).replace('{region}', region);
  const signer = new AwsRequestSigner(() => awsKeys(source, context), region);
  const signed = await signer.getRequestOptions({ url, method: 'POST' });
  const all = gaxios.Gaxios.mergeHeaders(
    { 'x-goog-cloud-target-resource': account.audience },
    signed.headers,
  );
  const headers = [...all].map(([key, value]) => ({ key, value }));
  return encodeURIComponent(JSON.stringify({ url, method: 'POST', headers }));
}

async function awsKeys(source: SubjectSource, context: Context): Promise<AwsSecurityCredentials> {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = context.env;
  if (accessKeyId && secretAccessKey)
    return { accessKeyId, secretAccessKey, token: context.env.AWS_SESSION_TOKEN };
  const role = await askInstance(source.url, source, context);
  const reply = await askInstance(`${source.url}/${role}`, source, context);
  const keys = parseReply(roleKeys, reply, 'the AWS metadata service');
  return { accessKeyId: keys.AccessKeyId, secretAccessKey: keys.SecretAccessKey, token: keys.Token };
}

function askInstance(url: string | undefined, source: SubjectSource, context: Context): Promise<string> {
  if (!url) throw new TfauthError(`the Google credentials need an AWS identity and region; ${AWS_REMEDY}`);
  return step('read the AWS identity for Google', AWS_REMEDY, async () => {
    const headers: Record<string, string> = {};
    if (source.imdsv2_session_token_url) {
      const request = { method: 'PUT', headers: { 'x-aws-ec2-metadata-token-ttl-seconds': '300' } };
      headers['x-aws-ec2-metadata-token'] = await callGoogle(
        source.imdsv2_session_token_url,
        request,
        context,
      );
    }
    return (await callGoogle(url, { headers }, context)).trim();
  });
}
