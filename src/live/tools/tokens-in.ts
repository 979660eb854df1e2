import { cloudOf } from '../../clouds/registry.ts';

const WORD = /[\w.-]{12,}/g;
const BASE64 = /[A-Za-z0-9+/]{24,}/g;

/** The cloud tokens in a text, and in its runs of base64, as which a kubeconfig is often passed. */
export function tokensIn(text: string): string[] {
  const decoded = (text.match(BASE64) ?? []).map((run) => Buffer.from(run, 'base64').toString('latin1'));
  // In JSON and HCL, a word may follow an escaped line break.
  const words = [text, ...decoded].flatMap((each) => each.replace(/\\[nrt]/g, ' ').match(WORD) ?? []);
  return [...new Set(words)].filter((word) => cloudOf(word));
}
