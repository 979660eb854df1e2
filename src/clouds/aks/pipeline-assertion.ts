import * as z from 'zod/mini';
import { TfauthError } from '../../base/errors.ts';
import { httpUrl } from '../../base/http/url.ts';
import { type CallContext, callCloud, describeFailure, parseReply } from '../http.ts';
import type { PipelineAuth } from './auth.ts';
import { displayName } from './config.ts';

const GITHUB = {
  service: 'the GitHub Actions OIDC service',
  method: 'GET',
  field: 'value',
  remedy: `give the job "permissions: id-token: write", or on Azure DevOps set ${displayName('ado_pipeline_service_connection_id')}`,
};

const AZURE_DEVOPS = {
  service: 'the Azure DevOps OIDC service',
  method: 'POST',
  field: 'oidcToken',
  remedy: 'pass SYSTEM_ACCESSTOKEN to the step, and check that the pipeline may use the service connection',
};

/** Gets a new OIDC assertion from the CI system. An assertion lasts only minutes, so it is not cached. */
export async function pipelineAssertion(auth: PipelineAuth, context: CallContext): Promise<string> {
  const { requestUrl, requestToken, serviceConnectionId } = auth;
  const { service, method, field, remedy } = serviceConnectionId ? AZURE_DEVOPS : GITHUB;
  const url = httpUrl(requestUrl, displayName('oidc_request_url'));
  const defaults = {
    audience: 'api://AzureADTokenExchange',
    ...(serviceConnectionId && { 'api-version': '7.1', serviceConnectionId }),
  };
  for (const [name, value] of Object.entries(defaults)) {
    if (!url.searchParams.get(name)) url.searchParams.set(name, value);
  }
  const headers = {
    accept: 'application/json',
    authorization: `Bearer ${requestToken}`,
    'content-type': 'application/json',
  };
  const response = await callCloud(url, { service, method, headers }, context);
  const reply = z.object({ [field]: z.string().check(z.minLength(1)) });
  if (response.status === 200) return String(parseReply(reply, response.body, service)[field]);
  throw new TfauthError(`${service} gave no assertion (${describeFailure(response)}); ${remedy}`);
}
