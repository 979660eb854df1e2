import * as z from 'zod/mini';
import { TfauthError } from '../../base/errors.ts';
import { type CallContext, callCloud, describeFailure, parseReply } from '../http.ts';
import { type AzureConfig, displayName } from './config.ts';

/** Base URLs, without a trailing slash. */
export interface Endpoints {
  readonly authority: string;
  readonly resourceManager: string;
}

const PUBLIC = {
  authority: 'https://login.microsoftonline.com',
  resourceManager: 'https://management.azure.com',
};
const US_GOVERNMENT = {
  authority: 'https://login.microsoftonline.us',
  resourceManager: 'https://management.usgovcloudapi.net',
};
const CHINA = {
  authority: 'https://login.chinacloudapi.cn',
  resourceManager: 'https://management.chinacloudapi.cn',
};

const ENVIRONMENTS: ReadonlyMap<string, Endpoints> = new Map([
  ['public', PUBLIC],
  ['global', PUBLIC],
  ['canary', PUBLIC],
  ['usgovernment', US_GOVERNMENT],
  ['usgovernmentl4', US_GOVERNMENT],
  ['usgovernmentl5', US_GOVERNMENT],
  ['dod', US_GOVERNMENT],
  ['china', CHINA],
]);

const BaseUrl = z.url({ protocol: /^https$/ });
const Metadata = z.object({ authentication: z.object({ loginEndpoint: BaseUrl }), resourceManager: BaseUrl });

/** The Azure cloud that `metadata_host` describes, else the one that `environment` names. */
export async function endpointsOf(config: AzureConfig, context: CallContext): Promise<Endpoints> {
  const host = config.text('metadata_host');
  const found = host
    ? await discover(host, context)
    : namedEnvironment(config.text('environment') || 'public');
  return { ...found, authority: config.authority ?? found.authority };
}

export function namedEnvironment(name: string): Endpoints {
  const endpoints = ENVIRONMENTS.get(name.trim().toLowerCase());
  if (endpoints) return endpoints;
  throw new TfauthError(
    `${displayName('environment')} must be public, usgovernment or china, not ${JSON.stringify(name)}`,
  );
}

async function discover(host: string, context: CallContext): Promise<Endpoints> {
  const address = `https://${host}/metadata/endpoints?api-version=2022-09-01`;
  if (host.includes('://') || !URL.canParse(address)) {
    throw new TfauthError(`${displayName('metadata_host')} must be a host name, not ${JSON.stringify(host)}`);
  }
  const service = 'the Azure metadata service';
  const response = await callCloud(new URL(address), { service }, context);
  if (response.status !== 200) {
    throw new TfauthError(
      `${host} did not describe an Azure cloud (${describeFailure(response)}); check ${displayName('metadata_host')}`,
    );
  }
  const { authentication, resourceManager } = parseReply(Metadata, response.body, service);
  return {
    authority: authentication.loginEndpoint.replace(/\/$/, ''),
    resourceManager: resourceManager.replace(/\/$/, ''),
  };
}
