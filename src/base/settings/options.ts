import { parseDuration, SECOND } from '../duration.ts';
import { type Environment, firstSet } from '../environment.ts';
import { TfauthError } from '../errors.ts';
import type { LogLevel } from '../reporter.ts';

export const REFRESH_MODES = ['auto', 'always', 'never'] as const;
export const MAX_RETRIES = 100;
export const MIN_TOKEN_LIFETIME = 5 * SECOND;

/** What can be set in the settings file as well as on the command line and in the environment. */
export interface RunOptions {
  /** Undefined means on, except where an override could leave this machine or stay in a plan. */
  readonly live: boolean | undefined;
  readonly retries: number;
  readonly refreshAuth: (typeof REFRESH_MODES)[number];
  readonly replan: boolean;
  readonly strict: boolean;
  /** In milliseconds. */
  readonly tokenLifetime: number | undefined;
}

/** The AWS role that a GitHub job logs in to. */
export interface LoginOptions {
  readonly awsRole?: string | undefined;
  readonly awsSessionName?: string | undefined;
  readonly awsAudience?: string | undefined;
}

/** What the command line and the environment can set. */
export interface Options extends Partial<RunOptions>, LoginOptions {
  readonly binary?: string | undefined;
  readonly config?: string | undefined;
  readonly report?: string | undefined;
  readonly log?: LogLevel | undefined;
}

interface Form<Value> {
  readonly expected: string;
  parse(text: string): Value | undefined;
}

const oneOf = <Word extends string>(...words: readonly Word[]): Form<Word> => ({
  expected: `${words.slice(0, -1).join(', ')} or ${words.at(-1)}`,
  parse: (text) => words.find((word) => word === text.toLowerCase()),
});
const path: Form<string> = { expected: 'a path', parse: (text) => text || undefined };
const matching = (pattern: RegExp, expected: string): Form<string> => ({
  expected,
  parse: (text) => (pattern.test(text) ? text : undefined),
});
export const BOOLEAN: Form<boolean> = {
  expected: 'true or false',
  parse: (text) =>
    /^(true|yes|on|1)$/i.test(text) ? true : /^(false|no|off|0)$/i.test(text) ? false : undefined,
};

/** How each option is written, wherever it is given. */
export const FORMS: { readonly [Key in keyof Options]-?: Form<NonNullable<Options[Key]>> } = {
  binary: path,
  config: path,
  report: path,
  log: oneOf('quiet', 'normal', 'verbose'),
  awsRole: matching(
    /^arn:aws[a-z-]*:iam::\d{12}:role\/(?:[!-~]+\/)?[\w+=,.@-]{1,64}$/,
    "a role's ARN, such as arn:aws:iam::111122223333:role/deploy",
  ),
  awsSessionName: matching(/^[\w+=,.@-]{2,64}$/, '2 to 64 letters, digits or any of _+=,.@-'),
  awsAudience: matching(/^\P{C}+$/u, 'an audience, such as sts.amazonaws.com'),
  live: BOOLEAN,
  replan: BOOLEAN,
  strict: BOOLEAN,
  refreshAuth: oneOf(...REFRESH_MODES),
  retries: {
    expected: `a whole number from 0 to ${MAX_RETRIES}`,
    parse: (text) => (/^\d+$/.test(text) && Number(text) <= MAX_RETRIES ? Number(text) : undefined),
  },
  tokenLifetime: {
    expected: 'a duration of 5s or more, such as 90s, 10m or 1h',
    parse(text) {
      const duration = parseDuration(text) ?? 0;
      return duration >= MIN_TOKEN_LIFETIME ? duration : undefined;
    },
  },
};

/** An option's environment variable, such as `TFAUTH_REFRESH_AUTH` for `refreshAuth`. */
export function variableFor(key: string): string {
  return `TFAUTH_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}

export function parseOption(key: keyof Options, text: string, source: string): Options {
  const value = FORMS[key].parse(FORMS[key] === path ? text : text.trim());
  if (value !== undefined) return { [key]: value };
  throw new TfauthError(`${source} is ${JSON.stringify(text)}, but must be ${FORMS[key].expected}.`);
}

export function optionsFromEnvironment(env: Environment): Options {
  const given = (Object.keys(FORMS) as (keyof Options)[]).map((key) => {
    const text = firstSet(env, variableFor(key));
    return text === undefined ? {} : parseOption(key, text, variableFor(key));
  });
  return Object.assign({}, ...given);
}
