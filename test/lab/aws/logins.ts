import { randomUUID } from 'node:crypto';
import { type Reply, type Request, serve } from '../serve.ts';
import type { Iam, Role } from './iam.ts';
import { createSignIn } from './sign-in.ts';

const ROLES = '/latest/meta-data/iam/security-credentials/';
const refused = (status: number): Reply => ({ status, body: { message: 'refused' } });

/** SSO, `aws login`, container credentials and instance metadata (version 2 only) on one loopback port. */
export async function startLogins(iam: Iam) {
  const roles = {
    sso: iam.addRole('sso'),
    container: iam.addRole('container'),
    instance: iam.addRole('instance'),
  };
  const secrets = {
    sso: randomUUID(),
    refresh: randomUUID(),
    container: randomUUID(),
    instance: randomUUID(),
  };

  const signIn = createSignIn(iam, iam.addRole('console'));

  function metadata(role: Role): Reply {
    const { accessKeyId, secretAccessKey, sessionToken, expiresAt = 0 } = iam.startSession(role);
    const keys = { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, Token: sessionToken };
    return { body: { Code: 'Success', ...keys, Expiration: new Date(expiresAt).toISOString() } };
  }

  function ssoRole({ url, headers }: Request): Reply {
    if (headers['x-amz-sso_bearer_token'] !== secrets.sso) return refused(401);
    const { account_id, role_name } = Object.fromEntries(url.searchParams);
    if (!roles.sso.arn.endsWith(`:${account_id}:role/${role_name}`)) return refused(403);
    const { accessKeyId, secretAccessKey, sessionToken, expiresAt } = iam.startSession(roles.sso);
    return {
      body: { roleCredentials: { accessKeyId, secretAccessKey, sessionToken, expiration: expiresAt } },
    };
  }

  function ssoRefresh({ body }: Request): Reply {
    const { grantType, refreshToken } = JSON.parse(body);
    if (grantType !== 'refresh_token' || refreshToken !== secrets.refresh) return refused(400);
    Object.assign(secrets, { sso: randomUUID(), refresh: randomUUID() });
    return { body: { accessToken: secrets.sso, refreshToken: secrets.refresh, expiresIn: 3600 } };
  }

  const server = await serve((request) => {
    const { method, url, headers } = request;
    const route = `${method} ${url.pathname}`;
    if (route === 'GET /federation/credentials') return ssoRole(request);
    if (route === 'POST /token') return ssoRefresh(request);
    if (route === 'POST /v1/token') return signIn.answer(request);
    if (route === 'GET /container') {
      return headers.authorization === secrets.container ? metadata(roles.container) : refused(401);
    }
    if (route === 'PUT /latest/api/token') {
      const ttl = 'x-aws-ec2-metadata-token-ttl-seconds';
      return headers[ttl]
        ? { headers: { [ttl]: String(headers[ttl]) }, body: secrets.instance }
        : refused(400);
    }
    if (headers['x-aws-ec2-metadata-token'] !== secrets.instance) return refused(401);
    if (route === `GET ${ROLES}`) return { body: roles.instance.name };
    return route === `GET ${ROLES}${roles.instance.name}` ? metadata(roles.instance) : refused(404);
  });

  return {
    ...server,
    roles,
    secrets,
    signIn,
    /** Points every login service here. Instance metadata stays off until `instanceEnv` is added. */
    env: {
      AWS_ENDPOINT_URL_SSO: server.url,
      AWS_ENDPOINT_URL_SSO_OIDC: server.url,
      AWS_ENDPOINT_URL_SIGNIN: server.url,
      AWS_EC2_METADATA_SERVICE_ENDPOINT: server.url,
    },
    instanceEnv: { AWS_EC2_METADATA_DISABLED: 'false' },
    containerEnv: {
      AWS_CONTAINER_CREDENTIALS_FULL_URI: `${server.url}/container`,
      AWS_CONTAINER_AUTHORIZATION_TOKEN: secrets.container,
    },
  };
}
