import { randomUUID } from 'node:crypto';
import { parseJson } from './json.ts';

/** Terraform's numbers have any number of digits, so one that may not fit a double is kept as text with this prefix. */
const MARK = `${randomUUID()}:`;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:[\d.]{16,}(?:[eE][-+]?\d+)?|[\d.]+[eE][-+]?\d+)/g;

/** Parses JSON without rounding its numbers. Returns undefined for text that is not JSON. */
export function parseExactJson(text: string): unknown {
  return parseJson(
    text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${MARK}${token}"`)),
  );
}

/** Writes the numbers that `parseExactJson` read as they were. */
export function exactJson(value: unknown): string {
  return JSON.stringify(value).replace(new RegExp(`"${MARK}([^"]*)"`, 'g'), '$1');
}
