import { firstSet } from '../../base/environment.ts';
import { parseGoBoolean } from '../../base/text.ts';
import { CLOUD_TIMEOUT } from '../../base/timeout.ts';
import { type ArgumentName, IDENTITY_ARGUMENTS } from '../../clouds/aks/arguments.ts';
import { readAzureConfig, variablesOf } from '../../clouds/aks/config.ts';
import { endpointsOf } from '../../clouds/aks/endpoints.ts';
import { AKS_AUDIENCE } from '../../clouds/aks/token.ts';
import type { Login, Plugin } from './plugin.ts';
import { literal, type Value } from './values.ts';

type Call = Pick<Plugin, 'args' | 'env'>;

const ARGUMENTS = Object.keys(IDENTITY_ARGUMENTS) as ArgumentName[];
const SWITCHES = ARGUMENTS.filter((name) => name.startsWith('use_'));
/** kubelogin reads these from the provider's own variables. */
const SHARED: readonly ArgumentName[] = [
  'tenant_id',
  'client_id',
  'client_secret',
  'client_certificate_path',
  'client_certificate_password',
];
/** kubelogin has nothing like these. */
const UNKNOWN: readonly ArgumentName[] = [
  'client_id_file_path',
  'client_certificate',
  'client_secret_file_path',
];
const CLOUD_NAMES: Readonly<Record<string, string | undefined>> = {
  '': undefined,
  public: undefined,
  usgovernment: 'AzureUSGovernmentCloud',
  china: 'AzureChinaCloud',
};

/** kubelogin, or `tfauth token aks` for a login that only the provider knows. Both take its arguments as variables. */
export async function aksPlugin(login: Login): Promise<Plugin> {
  const variables = (names: readonly ArgumentName[]) =>
    Object.fromEntries(names.map((name) => [variablesOf(name)[0], login.provider.get(name)]));
  const mode = modeOf(login);
  const cloud = mode && (await cloudFlags(login));
  if (!mode || !cloud) {
    // The subscription chooses an account only among those that az knows.
    const names = ARGUMENTS.filter((name) => name !== 'subscription_id' || !isSet(login, 'client_id'));
    const notes = ['kubelogin cannot be relied on to log in as the provider does here.'];
    return { command: 'tfauth', args: ['token', 'aks'], env: variables(names), notes };
  }
  return {
    command: 'kubelogin',
    args: ['get-token', '--server-id', AKS_AUDIENCE, '--use-azurerm-env-vars', ...mode.args, ...cloud],
    env: { ...variables(SHARED), ...mode.env },
    notes: ["--login is the provider's way of logging in with the variables that are set now."],
  };
}

/** Follows the provider's order of logins. Undefined where kubelogin lacks that login, or a value decides it. */
function modeOf(login: Login): Call | undefined {
  const { provider, env } = login;
  const isOpen =
    SWITCHES.some((name) => settingOf(login, name) === undefined) ||
    SHARED.some((name) => provider.get(name)?.mayBeBlank);
  if (isOpen || UNKNOWN.some((name) => isSet(login, name))) return undefined;
  const isOn = (name: ArgumentName) => parseGoBoolean(settingOf(login, name) ?? '');
  const mode = (name: string, ...more: Call['args']): Call => ({ args: ['--login', name, ...more], env: {} });

  const isApplication = isSet(login, 'tenant_id') && isSet(login, 'client_id');
  if (isApplication && (isSet(login, 'client_certificate_path') || isSet(login, 'client_secret')))
    return mode('spn');
  if (isOn('use_aks_workload_identity'))
    return { args: ['--login', 'workloadidentity'], env: workloadVariables(login) };
  if (isApplication && isOn('use_oidc')) {
    // kubelogin prefers AZURE_CLIENT_ID to the provider's variable, and GitHub's endpoint to a file.
    const hasRival =
      !provider.has('client_id') && (env.AZURE_CLIENT_ID ?? env.ARM_CLIENT_ID) !== env.ARM_CLIENT_ID;
    const isGithub = env.ACTIONS_ID_TOKEN_REQUEST_URL && !provider.has('oidc_request_url');
    const file = provider.get('oidc_token_file_path');
    const hasOther = isSet(login, 'oidc_token') || isSet(login, 'oidc_token_file_path');
    if (hasRival || (isGithub ? hasOther : !file)) return undefined;
    return {
      ...mode('workloadidentity'),
      env: { AZURE_CLIENT_ID: provider.get('client_id'), AZURE_FEDERATED_TOKEN_FILE: file },
    };
  }
  if (isOn('use_msi')) return isSet(login, 'msi_endpoint') ? undefined : mode('msi');
  if (isOn('use_cli') === false) return undefined;
  // az takes a tenant or a subscription, and not both.
  return mode('azurecli', ['--subscription', isSet(login, 'tenant_id') ? undefined : subscriptionOf(login)]);
}

/** A pod is given its tenant as AZURE_TENANT_ID, which kubelogin does not read beside the provider's variables. */
function workloadVariables({ provider, env }: Login): Call['env'] {
  const inPod = env.ARM_TENANT_ID ? undefined : env.AZURE_TENANT_ID;
  return { ARM_TENANT_ID: provider.get('tenant_id') ?? (inPod ? literal(inPod) : undefined) };
}

function subscriptionOf({ provider, env }: Login): Value | undefined {
  return (
    provider.get('subscription_id') ??
    (env.ARM_SUBSCRIPTION_ID ? literal(env.ARM_SUBSCRIPTION_ID) : undefined)
  );
}

/** The flags that lead kubelogin to the provider's Azure cloud, if that can be told. */
async function cloudFlags(login: Login): Promise<Call['args'] | undefined> {
  const { env, cwd, isOffline } = login;
  const host = settingOf(login, 'metadata_host');
  if (host === '') {
    const name = settingOf(login, 'environment')?.toLowerCase();
    if (name === undefined || !Object.hasOwn(CLOUD_NAMES, name)) return undefined;
    return CLOUD_NAMES[name] ? ['--environment', CLOUD_NAMES[name]] : [];
  }
  if (host === undefined || isOffline) return undefined;
  const config = readAzureConfig({ arguments: { metadata_host: host }, env, cwd });
  const signal = AbortSignal.timeout(CLOUD_TIMEOUT);
  const found = await endpointsOf(config, { env, cwd, signal }).catch(() => undefined);
  return found && ['--authority-host', `${found.authority}/`, '--disable-instance-discovery'];
}

function isSet({ provider, env }: Login, name: ArgumentName): boolean {
  return provider.has(name) || firstSet(env, ...variablesOf(name)) !== undefined;
}

/** An argument, or else its variable. It is empty if neither is set, and undefined if it is computed. */
function settingOf({ provider, env }: Login, name: ArgumentName): string | undefined {
  return provider.has(name) ? provider.get(name)?.constant : (firstSet(env, ...variablesOf(name)) ?? '');
}
