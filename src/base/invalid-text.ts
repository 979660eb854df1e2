import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import type { Environment } from './environment.ts';

const REPLACEMENT = '\ufffd';

/**
 * Node replaces each byte of its arguments and environment that is not UTF-8, and cannot hand a child the original.
 * Returns a warning if that has happened. The warning quotes no value, which may be a secret.
 */
export function invalidTextWarning(args: readonly string[], env: Environment): string | undefined {
  const variables = Object.keys(env).filter((name) => `${name}=${env[name]}`.includes(REPLACEMENT));
  const positions = args.flatMap((word, at) => (word.includes(REPLACEMENT) ? `argument ${at + 1}` : []));
  const places = [...replacedIn('environ', variables), ...replacedIn('cmdline', positions)];
  if (places.length === 0) return undefined;
  return `${places.join(', ')}: not valid UTF-8, so Terraform gets U+FFFD in place of each invalid byte. Convert the value with iconv, or pass it in base64.`;
}

/** Valid text may contain U+FFFD too. Only Linux keeps the original bytes, which show the difference. */
function replacedIn(source: 'environ' | 'cmdline', suspects: readonly string[]): readonly string[] {
  try {
    return suspects.length === 0 || isUtf8(readFileSync(`/proc/self/${source}`)) ? [] : suspects;
  } catch {
    return suspects;
  }
}
