import { readFileSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { firstSet } from '../../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { parseGoBoolean } from '../../base/text.ts';
import type { Identity } from '../cloud.ts';
import { readingFlag } from '../private-file.ts';
import type { ArgumentName } from './arguments.ts';

/** The azurerm provider's arguments, each with the environment variables that it falls back to. */
export interface AzureConfig {
  /** kubelogin's `--authority-host`, which the provider does not have. */
  readonly authority: string | undefined;
  /** Returns an empty string for an argument that is not set. */
  text(name: ArgumentName): string;
  flag(name: ArgumentName, fallback?: boolean): boolean;
  /** `source` is the argument or variable that gave the path. */
  file(path: string, source: string): Buffer;
  /** Whether a file has been read by a relative path. */
  usedFolder(): boolean;
}

const VARIABLES: Partial<Record<ArgumentName, readonly string[]>> = {
  metadata_host: ['ARM_METADATA_HOSTNAME'],
  oidc_request_url: ['ARM_OIDC_REQUEST_URL', 'ACTIONS_ID_TOKEN_REQUEST_URL', 'SYSTEM_OIDCREQUESTURI'],
  oidc_request_token: ['ARM_OIDC_REQUEST_TOKEN', 'ACTIONS_ID_TOKEN_REQUEST_TOKEN', 'SYSTEM_ACCESSTOKEN'],
  ado_pipeline_service_connection_id: [
    'ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID',
    'ARM_OIDC_AZURE_SERVICE_CONNECTION_ID',
  ],
};

export function readAzureConfig(identity: Identity): AzureConfig {
  let usedFolder = false;
  const text = (name: ArgumentName): string => {
    // As in the provider, an argument set to "" hides its variable, and null does not.
    const value = identity.arguments[name] ?? firstSet(identity.env, ...variablesOf(name)) ?? '';
    if (typeof value === 'object') throw new TfauthError(`the azurerm provider's ${name} must be one value`);
    return String(value);
  };
  const { authority_host: authority } = identity.arguments;
  return {
    authority: typeof authority === 'string' ? authority : undefined,
    text,
    flag(name, fallback = false) {
      const value = text(name);
      const flag = value === '' ? fallback : parseGoBoolean(value);
      if (flag !== undefined) return flag;
      throw new TfauthError(`${displayName(name)} must be true or false, not ${JSON.stringify(value)}`);
    },
    file(path, source) {
      usedFolder ||= !isAbsolute(path);
      try {
        const file = resolvePath(identity.cwd, path);
        return readFileSync(file, { flag: readingFlag(file) });
      } catch (error) {
        // A secret is easily given where its path was meant, so the path is not quoted.
        const cause = codeOf(error) ?? messageOf(error);
        throw new TfauthError(`cannot read the file that ${source} names (${cause}); check the path`);
      }
    },
    usedFolder: () => usedFolder,
  };
}

/** Names an argument together with its variable, since the user may know it by either. */
export function displayName(name: ArgumentName): string {
  return `${name} (${variablesOf(name)[0]})`;
}

export function variablesOf(name: ArgumentName): readonly string[] {
  return VARIABLES[name] ?? [`ARM_${name.toUpperCase()}`];
}
