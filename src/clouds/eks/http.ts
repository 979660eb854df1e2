import { firstSet } from '../../base/environment.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import type { Route } from '../../base/http/send.ts';
import { type Call, type CloudResponse, callCloud } from '../http.ts';
import type { AwsConfig } from './config.ts';
import { expandPath, readText } from './files.ts';

/** Calls an AWS API by the route that the aws provider would take. */
export function callAws(
  url: URL,
  call: Call,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<CloudResponse> {
  const { env, cwd } = config;
  const caOptions = 'custom_ca_bundle, AWS_CA_BUNDLE or SSL_CERT_FILE';
  return callCloud(
    url,
    { ...call, route: call.route ?? routeTo(url, config), caOptions },
    { env, cwd, signal },
  );
}

export function routeTo(url: URL, { args, env, cwd, profile }: AwsConfig): Route {
  const inherited = proxySettings(env);
  const bundle = args.text('custom_ca_bundle') ?? firstSet(env, 'AWS_CA_BUNDLE') ?? profile.ca_bundle;
  const proxy = proxyFor(url, {
    http: args.text('http_proxy') ?? inherited.http,
    https: args.text('https_proxy') ?? inherited.https ?? args.text('http_proxy'),
    exceptions: args.text('no_proxy') ?? inherited.exceptions,
  });
  const ca = bundle ? readText(cwd, expandPath(bundle, env), 'the CA bundle') : undefined;
  return { proxy, ca, insecure: args.flag('insecure') };
}
