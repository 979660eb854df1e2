import { firstSet } from '../../base/environment.ts';
import { CLOUD_SCOPE, CREDENTIALS_VARIABLES, EMAIL_SCOPE, TOKEN_VARIABLE } from '../../clouds/gke/config.ts';
import { fullScope } from '../../clouds/gke/scopes.ts';
import type { Login, Plugin } from './plugin.ts';
import { expanded, literal, NoEquivalent, type Value } from './values.ts';

/** gke-gcloud-auth-plugin, or `tfauth token gke` for a login that only the provider knows. */
export function gkePlugin(login: Login): Plugin {
  const { provider, source, env, label } = login;
  const hasCredentials = provider.has('credentials');
  if (provider.has('access_token') || (!hasCredentials && env[TOKEN_VARIABLE]))
    throw new NoEquivalent(`${label} logs in with a fixed access token, which no plugin can renew`);
  if (provider.blocks('external_credentials').length > 0)
    throw new NoEquivalent(`${label} logs in with external_credentials, which no plugin takes`);

  const inherited = env.GOOGLE_IMPERSONATE_SERVICE_ACCOUNT;
  const first = provider.get('impersonate_service_account') ?? (inherited ? literal(inherited) : undefined);
  const target = source.get('target_service_account');
  const chain = [
    ...(first ? [...provider.list('impersonate_service_account_delegates'), first] : []),
    ...(target ? [...source.list('delegates'), { ...target, mayBeBlank: false }] : []),
  ];
  if (chain.length > 1 && chain.some(({ mayBeBlank }) => mayBeBlank))
    throw new NoEquivalent(`which accounts ${label} impersonates depends on a value`);
  const scopes = (target ? source : provider).list('scopes');
  const path = expanded(provider.path('credentials'));

  const obstacle = (hasCredentials ? !path : firstSet(env, ...CREDENTIALS_VARIABLES))
    ? 'cannot take credentials as the provider does'
    : !namesAccount(scopes)
      ? 'cannot ask for these scopes, which decide the name that the cluster sees'
      : provider.has('universe_domain')
        ? 'knows no universe_domain'
        : chain[0]?.mayBeBlank
          ? 'needs another login to impersonate, and whether the provider does depends on a value'
          : undefined;
  if (!obstacle) return googlesPlugin(chain, path);
  return {
    command: 'tfauth',
    args: [
      'token',
      'gke',
      ['--impersonate-service-account', chain.at(-1)],
      ['--delegates', joined(chain.slice(0, -1))],
      [
        '--scopes',
        joined(scopes.map((scope) => (scope.constant ? literal(fullScope(scope.constant)) : scope))),
      ],
      ['--universe-domain', provider.get('universe_domain')],
    ],
    env: { GOOGLE_CREDENTIALS: path ?? provider.get('credentials') },
    notes: [`gke-gcloud-auth-plugin ${obstacle}.`],
  };
}

/** With application defaults the plugin impersonates nobody, so for that it must go through gcloud. */
function googlesPlugin(chain: readonly Value[], path: Value | undefined): Plugin {
  const command = 'gke-gcloud-auth-plugin';
  if (chain.length === 0)
    return {
      command,
      args: ['--use_application_default_credentials'],
      env: { GOOGLE_APPLICATION_CREDENTIALS: path },
    };
  return {
    command,
    args: [['--impersonate_service_account', joined(chain)]],
    env: { CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE: path },
    notes: path ? [] : ['gcloud must be logged in as somebody who may impersonate the account.'],
  };
}

/** Without the email scope, a cluster knows a service account only by its number. */
function namesAccount(scopes: readonly Value[]): boolean {
  const named = scopes.map(({ constant = '' }) => fullScope(constant));
  return scopes.length === 0 || (named.includes(EMAIL_SCOPE) && named.includes(CLOUD_SCOPE));
}

function joined(values: readonly Value[]): Value | undefined {
  return values.length > 1
    ? { text: `join(",", [${values.map(({ text }) => text).join(', ')}])` }
    : values[0];
}
