import { TfauthError } from '../errors.ts';

/** Parses a URL from the user's configuration. The error names its `source`, since a URL may hold a secret. */
export function httpUrl(text: string, source: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new TfauthError(`${source} must be an http or https URL`);
}

/** The URL that a provider's `host` stands for. Providers accept a host with or without a scheme. */
export function clusterUrl(host: string | undefined = ''): URL | undefined {
  const text = host.includes('://') ? host.trim() : `https://${host.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}
