import { addAbortListener } from 'node:events';
import { execa } from 'execa';
import * as z from 'zod/mini';
import { isProgramMissing, TfauthError } from '../../base/errors.ts';
import { redact } from '../../base/redact.ts';
import type { AccessToken } from '../cloud.ts';
import { type CallContext, parseReply } from '../http.ts';
import type { CliAuth } from './auth.ts';
import { asEndedLogin } from './ended.ts';
import { readToken } from './token.ts';

const Reply = z.object({ accessToken: z.string(), subscription: z.optional(z.string()) });

const Account = z.object({ user: z.object({ name: z.optional(z.string()), type: z.optional(z.string()) }) });
const MANAGED_IDENTITIES = ['systemAssignedIdentity', 'userAssignedIdentity'];

/** AzureCliCredential runs `az` in this process's environment and cannot be aborted, so it is not used. */
export async function cliToken(
  auth: CliAuth,
  resource: string,
  context: CallContext,
): Promise<AccessToken & { readonly subscriptionId: string | undefined }> {
  // az takes a subscription or a tenant, but not both.
  const account = auth.subscriptionId
    ? ['--subscription', auth.subscriptionId]
    : auth.tenantId && (await takesTenant(auth, context))
      ? ['--tenant', auth.tenantId]
      : [];
  const words = ['account', 'get-access-token', '--scope', `${resource}/.default`, ...account];
  const reply = parseReply(Reply, await az(words, auth, context), 'az');
  // The expiry is read from the token, because older releases print it in local time only.
  const { expiresAt } = readToken(reply.accessToken);
  if (!expiresAt) throw new TfauthError('az printed something that is not an Entra token; run `az login`');
  return { token: reply.accessToken, expiresAt, subscriptionId: reply.subscription };
}

/** az refuses a tenant in Cloud Shell and after `az login --identity`, so the provider passes none there. */
async function takesTenant(auth: CliAuth, context: CallContext): Promise<boolean> {
  if (context.env.AZUREPS_HOST_ENVIRONMENT?.startsWith('cloud-shell/')) return false;
  const { user } = parseReply(Account, await az(['account', 'show'], auth, context), 'az');
  return user.type !== 'servicePrincipal' || !MANAGED_IDENTITIES.includes(user.name ?? '');
}

async function az(
  words: readonly string[],
  auth: CliAuth,
  { env, cwd, signal }: CallContext,
): Promise<string> {
  const child = execa('az', [...words, '--output', 'json'], {
    env,
    extendEnv: false,
    cwd,
    stdin: 'ignore',
    cancelSignal: signal,
    killSignal: 'SIGKILL',
    reject: false,
  });
  // az is a script around Python, which outlives it and would hold the pipes open.
  const listener = addAbortListener(signal, () => {
    child.stdout?.destroy();
    child.stderr?.destroy();
  });
  const result = await child;
  listener[Symbol.dispose]();

  if (signal.aborted) throw new TfauthError('az did not answer in time');
  if (!result.failed) return result.stdout;
  if (isProgramMissing(result)) {
    throw new TfauthError(
      'no Azure login is configured and az is not on the PATH; install the Azure CLI and run `az login`, ' +
        'or set ARM_TENANT_ID and ARM_CLIENT_ID with ARM_CLIENT_SECRET or ARM_USE_OIDC',
    );
  }
  const lines = redact(result.stderr ?? '').split(/\r?\n/);
  const said = lines.find((line) => line.startsWith('ERROR')) ?? lines[0];
  const cause = said?.slice(0, 400) || (result.code ?? `exit code ${result.exitCode}`);
  const problem = `az gave no token (${cause})`;
  throw asEndedLogin(auth, problem, env) ?? new TfauthError(`${problem}; run \`az login\``);
}
