import { didYouMean } from '../base/did-you-mean.ts';
import { TfauthError } from '../base/errors.ts';

/** The flags of Terraform's that `doctor` takes. */
export const DOCTOR_FLAGS = ['-chdir', '-var', '-var-file'];

/** The folder that the user named, and the variables to check it with. */
export interface Target {
  readonly given: string | undefined;
  readonly variables: string[];
}

/** Reads the words that are not among `doctor`'s own options. */
export function readTarget(words: readonly string[], ownOptions: readonly string[]): Target {
  const misuse = (what: string, hint = '') =>
    new TfauthError(`${what}.${hint} See \`tfauth doctor --help\`.`);
  const folders: string[] = [];
  const variables: string[] = [];
  const rest = [...words];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, name, inline] = /^--?([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (name !== undefined && !DOCTOR_FLAGS.includes(`-${name}`))
      throw misuse(
        `unknown option '${word.replace(/=.*/s, '')}'`,
        didYouMean(name, [...ownOptions, ...DOCTOR_FLAGS]),
      );
    const value = name === undefined ? word : (inline ?? rest.shift());
    if (!value) throw misuse(name === undefined ? "the folder's name is empty" : `-${name} needs a value`);
    if (name === undefined || name === 'chdir') folders.push(value);
    else variables.push(`-${name}=${value}`);
  }
  if (folders.length > 1) throw misuse('doctor checks one folder at a time');
  return { given: folders[0], variables };
}
