import { expect, test } from 'vitest';
import { proxyFor, proxySettings } from '../../../src/base/http/proxy.ts';

test.each([
  ['https://a.example', '', true],
  ['https://a.example', '*', false],
  ['https://a.example', 'b.example, A.example', false],
  ['https://x.a.example', 'a.example', false],
  ['https://xa.example', 'a.example', true],
  ['https://a.example', '.a.example', true],
  ['https://x.a.example', '*.a.example', false],
  ['https://a.example', 'a.example:8443', true],
  ['https://a.example:8443', 'a.example:8443', false],
  ['https://192.0.2.7', '192.0.2.0/24', false],
  ['https://192.0.2.7', '198.51.100.0/24,192.0.2.0/99', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://127.0.0.1:6443', '', false],
  ['http://a.example', '', false],
])('%s with NO_PROXY=%s uses the https proxy: %s', (url, exceptions, isProxied) => {
  const settings = proxySettings({ https_proxy: 'proxy.example:3128', NO_PROXY: exceptions });
  expect(proxyFor(new URL(url), settings)).toBe(isProxied ? 'http://proxy.example:3128' : undefined);
});
