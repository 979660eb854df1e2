import { BlockList, isIP } from 'node:net';
import { type Environment, firstSet } from '../environment.ts';

export interface ProxySettings {
  readonly http?: string | undefined;
  readonly https?: string | undefined;
  readonly exceptions?: string | undefined;
}

export function proxySettings(env: Environment): ProxySettings {
  return {
    http: firstSet(env, 'HTTP_PROXY', 'http_proxy'),
    https: firstSet(env, 'HTTPS_PROXY', 'https_proxy'),
    exceptions: firstSet(env, 'NO_PROXY', 'no_proxy'),
  };
}

/** The proxy that a provider would use for this URL, by Go's rules, which Node's libraries do not follow. */
export function proxyFor(url: URL, settings: ProxySettings): string | undefined {
  const proxy = url.protocol === 'https:' ? settings.https : settings.http;
  const host = url.hostname.replace(/^\[|\]$/g, '');
  if (!proxy || isLoopback(host)) return undefined;
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const exceptions = (settings.exceptions ?? '').toLowerCase().split(',');
  if (exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIP(host) === 4 && host.startsWith('127.'));
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*' || entry === host) return true;
  if (entry.includes('/')) return inSubnet(entry, host);
  const [, name = '', onlyPort] = /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === '' || (onlyPort !== undefined && onlyPort !== port)) return false;
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inSubnet(cidr: string, host: string): boolean {
  const [address = '', prefix = ''] = cidr.split('/');
  const version = isIP(address);
  if (version === 0 || version !== isIP(host)) return false;
  if (!/^\d+$/.test(prefix) || Number(prefix) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(address, Number(prefix), family);
  return subnet.check(host, family);
}
