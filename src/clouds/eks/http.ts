import { firstSet } from '../../base/environment.ts';
import { codeOf, messageOf, TfauthError } from '../../base/errors.ts';
import { proxyFor, proxySettings } from '../../base/http/proxy.ts';
import { type HttpRequest, type HttpResponse, type Route, send } from '../../base/http/send.ts';
import { trustedRoots } from '../../base/http/trust.ts';
import { redact } from '../../base/redact.ts';
import { expandPath, readText } from './files.ts';
import type { Settings } from './settings.ts';

/** One request to an AWS API, by the route that the provider would take. */
export async function sendToAws(
  settings: Settings,
  url: URL,
  request: Omit<HttpRequest, 'route'>,
): Promise<HttpResponse> {
  const route = await routeTo(url, settings);
  try {
    return await send(url, { ...request, route });
  } catch (error) {
    const remedy = /CERT|SELF_SIGNED|SIGNATURE/.test(codeOf(error) ?? '')
      ? 'Name the CA that signed its certificate in custom_ca_bundle, AWS_CA_BUNDLE or SSL_CERT_FILE'
      : 'Check the network, the proxy and the endpoint settings';
    const via = route.proxy ? ' through the proxy' : '';
    const reason = redact(messageOf(error) || (codeOf(error) ?? 'no answer'));
    throw new Unreachable(`cannot reach ${url.host}${via}: ${reason}. ${remedy}`, codeOf(error));
  }
}

/** Keeps the system's code, by which the SDK decides whether to try again. */
class Unreachable extends TfauthError {
  readonly code: string | undefined;

  constructor(message: string, code: string | undefined) {
    super(message);
    this.code = code;
  }
}

export async function routeTo(url: URL, { args, env, cwd, profile }: Settings): Promise<Route> {
  const inherited = proxySettings(env);
  const bundle = args.text('custom_ca_bundle') ?? firstSet(env, 'AWS_CA_BUNDLE') ?? profile.ca_bundle;
  const proxy = proxyFor(url, {
    http: args.text('http_proxy') ?? inherited.http,
    https: args.text('https_proxy') ?? inherited.https ?? args.text('http_proxy'),
    exceptions: args.text('no_proxy') ?? inherited.exceptions,
  });
  const route = { proxy, insecure: args.flag('insecure') };
  if (bundle) return { ...route, ca: readText(cwd, expandPath(bundle, env), 'the CA bundle') };
  const usesTls = url.protocol === 'https:' || proxy?.startsWith('https:');
  return usesTls ? { ...route, ca: await trustedRoots(env, cwd) } : route;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold a key.
    return undefined;
  }
}
