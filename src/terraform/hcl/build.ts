import type { NestedBlock } from './syntax.ts';

/**
 * Builders for the override's expressions. Every test goes through `can`, which neither fails on null nor
 * passes on the sensitive mark that `for_each` would reject.
 */
export const matches = (pattern: string, text: string) => `can(regex(${pattern}, ${text}))`;
export const isSet = (text: string) => matches('"(?s)."', text);
export const isEmpty = (text: string) => not(isSet(text));
export const isTrue = (text: string) => matches('"^(true|1)$"', text);
export const isFalse = (text: string) => matches('"^(false|0)$"', text);
export const hasNoItems = (text: string) => not(matches('"^[1-9]"', `length(${text})`));
export const orNull = (text: string) => `try(${text}, null)`;

/** A test is `true`, `false`, a call or something in parentheses, with or without `!`. */
export function not(test: string): string {
  if (test === 'true' || test === 'false') return `${test === 'false'}`;
  return test.startsWith('!') ? test.slice(1) : `!${test}`;
}

/** Unlike `&&` in older versions of Terraform, this is false as soon as one test is, even if a later one is unknown. */
export function all(tests: readonly string[]): string {
  if (tests.includes('false')) return 'false';
  const [first = 'true', ...rest] = tests.filter((test) => test !== 'true');
  return rest.length === 0 ? first : `(${first} ? ${all(rest)} : false)`;
}

export function any(tests: readonly string[]): string {
  if (tests.includes('true')) return 'true';
  const [first = 'false', ...rest] = tests.filter((test) => test !== 'false');
  return rest.length === 0 ? first : `(${first} ? true : ${any(rest)})`;
}

export function choose(condition: string, whenTrue: string, whenFalse: string): string {
  if (condition === 'true') return whenTrue;
  return condition === 'false' ? whenFalse : `${condition} ? ${whenTrue} : ${whenFalse}`;
}

/** A conditional whose results need not have one type. */
export function pick(condition: string, whenTrue: string, whenFalse: string): string {
  if (condition === 'true') return whenTrue;
  return `[${whenFalse}, ${whenTrue}][${condition} ? 1 : 0]`;
}

/** Gives a value a name for use in `body`. An override cannot add a local. */
export function bind(name: string, value: string, body: string): string {
  return `[for ${name} in [${value}] : ${body}][0]`;
}

export type Entries = readonly (readonly [string, string | undefined])[];

export function object(entries: Entries): string {
  const items = entries.flatMap(([key, value]) => (value === undefined ? [] : [`${key} = ${value}`]));
  return items.length === 0 ? '{}' : `{ ${items.join(', ')} }`;
}

/** A nested block as the list of objects that the provider receives for it. */
export function blockValues({ dynamic }: NestedBlock, value: string): string {
  if (!dynamic) return `[${value}]`;
  const iterator = `for ${dynamic.iterator} in [{ key = tfauth_key, value = tfauth_value }]`;
  return `[for tfauth_key, tfauth_value in ${dynamic.forEach.text} : [${iterator} : ${value}][0]]`;
}
