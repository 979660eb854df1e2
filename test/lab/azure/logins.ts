import type { Reply, Request } from '../serve.ts';
import { seconds } from './jwt.ts';
import { type Application, EXCHANGE_AUDIENCE, type Tenant } from './tenant.ts';

export function githubOidc(tenant: Tenant, request: Request): Reply {
  const job = jobOf(tenant, request);
  if (!job) return { status: 401, body: { message: 'Bad credentials' } };
  if (request.method !== 'GET') return { status: 405, body: { message: 'Method not allowed' } };
  const audience = request.url.searchParams.get('audience') ?? 'https://github.test/example';
  return { body: { value: tenant.assertion(job, tenant.lifetimes.assertion, audience) } };
}

export function devOpsOidc(tenant: Tenant, request: Request): Reply {
  const job = jobOf(tenant, request);
  const query = request.url.searchParams;
  if (!job) return { status: 401, body: { message: 'Access denied' } };
  if (request.method !== 'POST') return { status: 405, body: { message: 'Method not allowed' } };
  if (query.get('api-version') !== '7.1') return { status: 400, body: { message: 'No api-version' } };
  if (query.get('serviceConnectionId') !== job.serviceConnectionId) {
    return { status: 404, body: { message: 'No service connection found' } };
  }
  return { body: { oidcToken: tenant.assertion(job, tenant.lifetimes.assertion, EXCHANGE_AUDIENCE) } };
}

/** The first application is the machine's system-assigned identity; the others are user-assigned. */
export function managedIdentity(tenant: Tenant, { url, headers }: Request): Reply {
  const refuse = (text: string) => ({
    status: 400,
    body: { error: 'invalid_request', error_description: text },
  });
  const [resource, clientId] = [url.searchParams.get('resource'), url.searchParams.get('client_id')];
  if (headers.metadata !== 'true') return refuse('Required metadata header not specified');
  if (!url.searchParams.get('api-version')) return refuse('Required query variable api-version is missing');
  if (!resource || resource.endsWith('/.default')) return refuse('Invalid resource');
  const identity = tenant.applications.find((known) => !clientId || known.clientId === clientId);
  if (!identity || tenant.hasEnded(identity.objectId)) return refuse('Identity not found');
  const { token, expiresIn, expiresAt } = tenant.token(identity, 'managed identity', resource);
  const times = { expires_in: String(expiresIn), expires_on: String(seconds(expiresAt)) };
  return { body: { access_token: token, token_type: 'Bearer', ...times } };
}

/** A script named `az` that hands its arguments and profile to `azureCli` below. */
export function azScript(url: string): string {
  return `#!${process.execPath}
const call = JSON.stringify({ words: process.argv.slice(2), profile: process.env.AZURE_CONFIG_DIR });
require('node:http').request(${JSON.stringify(url)}, { method: 'POST', agent: false }, (reply) => {
  process.exitCode = reply.statusCode === 200 ? 0 : 1;
  reply.pipe(process.exitCode ? process.stderr : process.stdout);
}).end(call);
`;
}

/** What the provider asks of `az`. A profile folder is named after the client that is logged in to it. */
export function azureCli(tenant: Tenant, request: Request): Reply {
  const { words, profile = '' }: { words: string[]; profile?: string } = JSON.parse(request.body);
  const fail = (text: string) => ({
    status: 400,
    body: `WARNING: An update is available.\nERROR: ${text}\n`,
  });
  const option = (name: string) => (words.includes(name) ? words[words.indexOf(name) + 1] : undefined);
  const [scope, subscription, tenantId] = ['--scope', '--subscription', '--tenant'].map(option);
  const account = tenant.applications.find(({ clientId }) => profile.endsWith(clientId));
  if (words[0] === 'version') return { body: { 'azure-cli': '2.70.0' } };
  if (!account) return fail("Please run 'az login' to setup account.");
  const selected = {
    id: tenant.subscriptionId,
    tenantId: tenant.tenantId,
    isDefault: true,
    user: account.isMachine ? { type: 'servicePrincipal', name: 'systemAssignedIdentity' } : { type: 'user' },
  };
  const command = words.slice(0, 2).join(' ');
  if (command === 'account show') return { body: selected };
  if (command === 'account list') return { body: [selected] };
  if (command !== 'account get-access-token') return fail(`unknown command ${command}`);
  if (subscription && tenantId) return fail('Please specify only one of subscription and tenant, not both');
  if (tenantId && account.isMachine)
    return fail("Tenant shouldn't be specified for managed identity account");
  if (subscription && subscription !== tenant.subscriptionId) return fail('Subscription not found.');
  if (tenantId && tenantId !== tenant.tenantId) return fail('AADSTS90002: Tenant not found.');
  if (!scope?.endsWith('/.default')) return fail('AADSTS70011: The scope is not valid.');
  if (tenant.hasEnded(account.objectId)) return fail('AADSTS700082: The refresh token has expired.');
  const { token } = tenant.token(account, 'cli', scope.replace('/.default', ''));
  return { body: { accessToken: token, subscription: tenant.subscriptionId, tenant: tenant.tenantId } };
}

function jobOf(tenant: Tenant, { headers }: Request): Application | undefined {
  return tenant.applications.find(({ requestToken }) => headers.authorization === `Bearer ${requestToken}`);
}
