import path from 'node:path';
import { execa } from 'execa';
import * as z from 'zod/mini';
import { HOUR } from '../../../base/duration.ts';
import { isProgramMissing, TfauthError } from '../../../base/errors.ts';
import { redact } from '../../../base/redact.ts';
import type { AccessToken } from '../../cloud.ts';
import { parseReply } from '../../http.ts';
import type { GoogleConfig } from '../config.ts';
import type { Context } from '../http.ts';
import { tokenInfoIfKnown } from '../token-info.ts';
import { logInWithFile } from './from-file.ts';
import { type GcloudProperties, readGcloudProperties } from './gcloud-properties.ts';
import { impersonate, impersonationUrl } from './impersonation.ts';
import { metadataToken } from './metadata.ts';
import { exists, readText } from './read-file.ts';
import { parseCredentials } from './schema.ts';

const NO_LOGIN =
  'gcloud has no login here, and GOOGLE_CREDENTIALS and application defaults do not count for it; name a ' +
  'credentials file in CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE, or add the flag --use_application_default_credentials';

const helperReply = z.object({
  credential: z.object({
    access_token: z.string().check(z.minLength(1)),
    token_expiry: z.nullish(z.string()),
  }),
});

/** Gets the token that gke-gcloud-auth-plugin would: from gcloud, or where that is missing too, from its files. */
export async function gcloudToken(config: GoogleConfig, context: Context): Promise<AccessToken> {
  // The plugin returns this as it is, and so does not impersonate.
  const given = context.env.CLOUDSDK_AUTH_ACCESS_TOKEN;
  if (given) return withExpiry(given, config, context);
  return (await askGcloud(config, context)) ?? logInAsGcloud(config, context);
}

/** Returns undefined if gcloud is not installed. */
async function askGcloud(config: GoogleConfig, context: Context): Promise<AccessToken | undefined> {
  const { env, cwd, signal } = context;
  const flags = Object.entries(config.gcloud ?? {}).flatMap(([name, value]) =>
    value ? [`--${name.replaceAll('_', '-')}=${value}`] : [],
  );
  const options = {
    env,
    extendEnv: false,
    cwd,
    stdin: 'ignore',
    cancelSignal: signal,
    reject: false,
  } as const;
  const result = await execa('gcloud', ['config', 'config-helper', '--format=json', ...flags], options);
  if (result.failed && isProgramMissing(result)) return undefined;
  context.folderBound = true;
  if (signal.aborted) throw new TfauthError('gcloud did not answer in time');
  if (result.failed) {
    const said = redact(/^ERROR: (.*)/m.exec(result.stderr ?? '')?.[1] ?? `exit code ${result.exitCode}`);
    throw new TfauthError(`gcloud gave no token (${said.slice(0, 400)}); run "gcloud auth login"`);
  }
  const { access_token: token, token_expiry: expiry } = parseReply(
    helperReply,
    result.stdout,
    'gcloud',
  ).credential;
  const expiresAt = Date.parse(expiry ?? '');
  return Number.isNaN(expiresAt) ? withExpiry(token, config, context) : { token, expiresAt };
}

async function logInAsGcloud(config: GoogleConfig, context: Context): Promise<AccessToken> {
  const properties = await readGcloudProperties(context);
  const own = await ownToken(properties, config, context);
  const chain =
    config.gcloud?.impersonate_service_account || properties.get('auth', 'impersonate_service_account');
  if (!chain) return own;
  const delegates = chain.split(',').map((account) => account.trim());
  const url = impersonationUrl(
    delegates.pop() ?? '',
    properties.get('core', 'universe_domain') ?? config.universe,
  );
  return impersonate(own.token, { url, delegates, scopes: config.scopes }, context);
}

async function ownToken(
  { folder, get }: GcloudProperties,
  config: GoogleConfig,
  context: Context,
): Promise<AccessToken> {
  const withFile = async (file: string, origin: string) =>
    logInWithFile(
      parseCredentials(await readText(file, origin, context), `the file that ${origin} names`),
      config.scopes,
      context,
    );

  const tokenFile = get('auth', 'access_token_file');
  if (tokenFile)
    return withExpiry(
      (await readText(tokenFile, "gcloud's auth/access_token_file", context)).trim(),
      config,
      context,
    );
  const override = get('auth', 'credential_file_override');
  if (override) return withFile(override, "gcloud's auth/credential_file_override");

  const account = config.gcloud?.account || get('core', 'account');
  // gcloud keeps its logins in a database, and a copy of each here for other programs.
  const stored = account && path.join(folder, 'legacy_credentials', account, 'adc.json');
  if (stored && (await exists(stored, context))) return withFile(stored, 'gcloud');
  const machine = await machineToken(account, config, context);
  if (machine) return machine;
  throw new TfauthError(account ? `${NO_LOGIN.replace('no login', `no login for ${account}`)}` : NO_LOGIN);
}

/** On Google Cloud, gcloud also knows the machine's account, and takes it when no other is named. */
async function machineToken(account: string | undefined, config: GoogleConfig, context: Context) {
  const access = await (async () => metadataToken(config.scopes, context))().catch(() => undefined);
  if (!access || !account) return access;
  const { principal } = (await tokenInfoIfKnown(access.token, config, context)) ?? {};
  return principal?.id === account.toLowerCase() ? access : undefined;
}

/** The plugin does not check a token that it is given, so the cluster has the last word on one that has expired. */
async function withExpiry(token: string, config: GoogleConfig, context: Context): Promise<AccessToken> {
  const { expiresAt } = (await tokenInfoIfKnown(token, config, context)) ?? {};
  return { token, expiresAt: expiresAt ?? Date.now() + HOUR, loginEndsAt: expiresAt };
}
