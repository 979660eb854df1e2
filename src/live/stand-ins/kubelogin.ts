import { type Environment, firstSet } from '../../base/environment.ts';
import { TfauthError } from '../../base/errors.ts';
import { INSTANCE_METADATA } from '../../clouds/aks/auth.ts';
import { aks } from '../../clouds/aks/index.ts';
import { AKS_AUDIENCE } from '../../clouds/aks/token.ts';
import { findProgram } from '../../terraform/process/binary.ts';
import { type Flags, readFlags, without } from './flags.ts';
import type { ProgramLogin, ReadLogin } from './login.ts';
import { PROGRAMS } from './programs.ts';

const VALUES = [
  'login',
  'server-id',
  'tenant-id',
  'client-id',
  'client-secret',
  'client-certificate',
  'client-certificate-password',
  'federated-token-file',
  'authority-host',
  'environment',
  'subscription',
  'identity-resource-id',
  'azure-pipelines-service-connection-id',
  // These have no bearing on the logins that tfauth knows.
  'username',
  'password',
  'login-hint',
  'redirect-url',
  'cache-dir',
  'token-cache-dir',
  'timeout',
  'v',
] as const;
const SWITCHES = [
  'use-azurerm-env-vars',
  'disable-environment-override',
  'disable-instance-discovery',
  'logtostderr',
  'legacy',
] as const;

type Name = (typeof VALUES)[number];
type Options = Flags<Name, (typeof SWITCHES)[number]>;
/** For each flag, the variables that beat it, the strongest first. */
type Variables = { readonly [name in Name]?: readonly string[] };

const OWN_VARIABLES: Variables = {
  'tenant-id': ['AZURE_TENANT_ID'],
  'client-id': ['AZURE_CLIENT_ID', 'AAD_SERVICE_PRINCIPAL_CLIENT_ID'],
  'client-secret': ['AZURE_CLIENT_SECRET', 'AAD_SERVICE_PRINCIPAL_CLIENT_SECRET'],
  'client-certificate': ['AZURE_CLIENT_CERTIFICATE_PATH', 'AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE'],
  'client-certificate-password': [
    'AZURE_CLIENT_CERTIFICATE_PASSWORD',
    'AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD',
  ],
};
const AZURERM_VARIABLES: Variables = {
  'tenant-id': ['ARM_TENANT_ID'],
  'client-id': ['ARM_CLIENT_ID'],
  'client-secret': ['ARM_CLIENT_SECRET'],
  'client-certificate': ['ARM_CLIENT_CERTIFICATE_PATH'],
  'client-certificate-password': ['ARM_CLIENT_CERTIFICATE_PASSWORD'],
};
const WORKLOAD_VARIABLES: Variables = {
  'client-id': ['AZURE_CLIENT_ID'],
  'federated-token-file': ['AZURE_FEDERATED_TOKEN_FILE'],
  'authority-host': ['AZURE_AUTHORITY_HOST'],
};

/** Each login mode, as arguments of the azurerm provider. */
const MODES: Readonly<Record<string, (options: Options, env: Environment) => ProgramLogin['arguments']>> = {
  spn: (options) => ({
    ...application(options),
    ...(options['client-certificate']
      ? {
          client_certificate_path: options['client-certificate'],
          client_certificate_password: options['client-certificate-password'],
        }
      : { client_secret: required(options, 'client-secret') }),
  }),
  workloadidentity(options, { ACTIONS_ID_TOKEN_REQUEST_URL: url, ACTIONS_ID_TOKEN_REQUEST_TOKEN: token }) {
    const assertion =
      url && token
        ? { oidc_request_url: url, oidc_request_token: token }
        : { oidc_token_file_path: required(options, 'federated-token-file'), oidc_request_url: '' };
    return { ...application(options), use_oidc: true, ...assertion };
  },
  azurepipelines(options, env) {
    const { SYSTEM_OIDCREQUESTURI: url, SYSTEM_ACCESSTOKEN: token } = env;
    if (!url || !token)
      throw new TfauthError('--login azurepipelines needs SYSTEM_ACCESSTOKEN and SYSTEM_OIDCREQUESTURI');
    const connection = required(options, 'azure-pipelines-service-connection-id');
    const request = { oidc_request_url: url, oidc_request_token: token };
    return {
      ...application(options),
      use_oidc: true,
      ...request,
      ado_pipeline_service_connection_id: connection,
    };
  },
  msi({ 'client-id': client, 'identity-resource-id': resource }, env) {
    if (firstSet(env, 'IDENTITY_ENDPOINT', 'MSI_ENDPOINT'))
      throw new TfauthError(
        'it knows the managed identity of a virtual machine, but not the one at IDENTITY_ENDPOINT or MSI_ENDPOINT',
      );
    const query = resource && !client ? `?${new URLSearchParams({ msi_res_id: resource })}` : '';
    return { use_msi: true, client_id: client, msi_endpoint: INSTANCE_METADATA + query };
  },
  azurecli(options, env) {
    if (!findProgram('az', env))
      throw new TfauthError('--login azurecli needs az, which is not installed either');
    return { use_cli: true, tenant_id: options['tenant-id'], subscription_id: options.subscription };
  },
};

export const kubeloginLogin: ReadLogin = (args, env) => {
  const short = { l: 'login', t: 'tenant-id', s: 'subscription', e: 'environment' } as const;
  const options = withVariables(
    readFlags(args, PROGRAMS.kubelogin, { values: VALUES, switches: SWITCHES, short }),
    env,
  );
  const { login = 'devicecode' } = options;
  if (required(options, 'server-id').replace(/\/*(\/\.default)?\/*$/, '') !== AKS_AUDIENCE)
    throw new TfauthError(`it gets tokens only for --server-id ${AKS_AUDIENCE}, which is that of AKS`);
  if (options.legacy) throw new TfauthError('it does not understand the flag --legacy');
  const mode = Object.hasOwn(MODES, login) ? MODES[login] : undefined;
  if (!mode) {
    const why = /^(devicecode|interactive)$/.test(login) ? 'is interactive' : 'is not one that it knows';
    throw new TfauthError(`the login mode ${login} ${why}; --login can be ${Object.keys(MODES).join(', ')}`);
  }
  return {
    cloud: aks,
    cluster: {},
    arguments: { use_cli: false, ...authority(options), ...mode(options, env) },
    env: without(env, /^ARM_/),
  };
};

/** Unlike most programs, kubelogin lets a variable beat a flag, even a variable that is empty. */
function withVariables(flags: Options, env: Environment): Options {
  if (flags['disable-environment-override']) return flags;
  const read = (variables: Variables): Options =>
    Object.fromEntries(
      Object.entries(variables).flatMap(([flag, names]) => {
        const value = names.map((name) => env[name]).find((each) => each !== undefined);
        return value === undefined ? [] : [[flag, value]];
      }),
    );
  const own = flags['use-azurerm-env-vars'] ? AZURERM_VARIABLES : OWN_VARIABLES;
  const options = { ...flags, ...read({ ...own, login: ['AAD_LOGIN_METHOD'] }) };
  if (options.login === 'workloadidentity') return { ...options, ...read(WORKLOAD_VARIABLES) };
  if (options.login !== 'azurepipelines') return options;
  const orVariable = (flag: Name, name: string) => ({
    [flag]: options[flag] || env[`AZURESUBSCRIPTION_${name}`],
  });
  return {
    ...options,
    ...orVariable('client-id', 'CLIENT_ID'),
    ...orVariable('tenant-id', 'TENANT_ID'),
    ...orVariable('azure-pipelines-service-connection-id', 'SERVICE_CONNECTION_ID'),
  };
}

/** kubelogin takes any other name to mean the public cloud. */
function authority({ 'authority-host': host, environment: name = '' }: Options) {
  if (host && !(host.startsWith('https://') && URL.canParse(host)))
    throw new TfauthError('--authority-host (AZURE_AUTHORITY_HOST) must be an https URL');
  const environment = /^AzureUSGovernment(Cloud)?$/i.test(name)
    ? 'usgovernment'
    : /^AzureChinaCloud$/i.test(name)
      ? 'china'
      : 'public';
  return { environment, authority_host: host ? host.replace(/\/$/, '') : undefined };
}

function application(options: Options) {
  return { tenant_id: required(options, 'tenant-id'), client_id: required(options, 'client-id') };
}

function required(options: Options, flag: Name): string {
  const value = options[flag];
  if (value) return value;
  const own = options['use-azurerm-env-vars'] ? AZURERM_VARIABLES : OWN_VARIABLES;
  const [variable] = own[flag] ?? WORKLOAD_VARIABLES[flag] ?? [];
  throw new TfauthError(`it needs --${flag}${variable ? ` or ${variable}` : ''}`);
}
