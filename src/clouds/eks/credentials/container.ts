import { isIPv4 } from 'node:net';
import { type Environment, firstSet } from '../../../base/environment.ts';
import { codeOf, TfauthError } from '../../../base/errors.ts';
import { httpUrl } from '../../../base/http/url.ts';
import { DIRECT } from '../../http.ts';
import type { AwsConfig } from '../config.ts';
import { readText } from '../files.ts';
import { callAws, routeTo } from '../http.ts';
import { type AwsCredentials, parseCredentials } from './types.ts';

const ECS_HOST = '169.254.170.2';
const LOCAL_HOSTS = [ECS_HOST, '169.254.170.23', '[fd00:ec2::23]', 'localhost', '[::1]'];

/** Gets the credentials of an ECS task, a CodeBuild job or an EKS pod identity. */
export async function containerCredentials(config: AwsConfig, signal: AbortSignal): Promise<AwsCredentials> {
  const { env, cwd } = config;
  const url = containerUrl(env);
  const file = firstSet(env, 'AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE');
  const authorization = file
    ? readText(cwd, file, 'the container authorization token').trim()
    : firstSet(env, 'AWS_CONTAINER_AUTHORIZATION_TOKEN');
  const route = isLocal(url) ? DIRECT : routeTo(url, config);
  const failed = (reason: string) =>
    new TfauthError(
      `${url.host} gave no container credentials (${reason}). Check the role of the task or pod`,
    );

  const headers: Record<string, string> = authorization ? { authorization } : {};
  const reply = await callAws(url, { headers, route }, config, signal).catch((error) => {
    throw failed(codeOf(error) ?? 'no answer');
  });
  const credentials = reply.status === 200 ? parseCredentials(reply.body) : undefined;
  if (!credentials) throw failed(`HTTP ${reply.status}`);
  return credentials;
}

export function containerUrl(env: Environment): URL {
  const path = firstSet(env, 'AWS_CONTAINER_CREDENTIALS_RELATIVE_URI');
  const name = `AWS_CONTAINER_CREDENTIALS_${path ? 'RELATIVE' : 'FULL'}_URI`;
  const url = httpUrl(path ? `http://${ECS_HOST}${path}` : (env[name] ?? ''), name);
  if (url.protocol === 'https:' || isLocal(url)) return url;
  throw new TfauthError(
    `${name} names ${url.host} over plain HTTP. Use https, or an address on this machine`,
  );
}

function isLocal({ hostname }: URL): boolean {
  return LOCAL_HOSTS.includes(hostname) || (isIPv4(hostname) && hostname.startsWith('127.'));
}
