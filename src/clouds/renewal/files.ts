/** Finds the files in which the environment says that an assertion lies. */

import { readFileSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { orUndefined } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { decodeText } from '../../base/text.ts';
import type { CloudName } from '../cloud.ts';
import { AWS_FILE_VARIABLE, AZURE_FILE_VARIABLE, GOOGLE_VARIABLES } from '../pipeline.ts';
import { readingFlag } from '../private-file.ts';

export interface AssertionFile {
  readonly cloud: CloudName;
  /** The variable that leads to the file. */
  readonly variable: string;
  readonly path: string;
  readonly text: string;
  readonly format: Format;
  /** The variable's value for a copy of the file. `save` writes a further private file, and returns its path. */
  valueFor(copy: string, save: (text: string) => string): string;
}

/** How the assertion lies in the file's text. */
interface Format {
  read(text: string): string;
  write(text: string, assertion: string): string;
}

export const PLAIN: Format = { read: (text) => text.trim(), write: (_, assertion) => assertion };

const MAX_BYTES = 1024 * 1024;

/** `folder` is where Terraform will run. Without one, a relative path could mean any file. */
export function assertionFiles(env: Environment, folder: string | undefined): AssertionFile[] {
  const open = (given: unknown) => {
    if (typeof given !== 'string' || given === '' || !(folder || isAbsolute(given))) return undefined;
    const path = resolvePath(folder ?? '.', given);
    const text = readFile(path);
    return text === undefined ? undefined : { path, text };
  };
  const plain = (cloud: CloudName, variable: string): AssertionFile[] => {
    const file = open(env[variable]);
    return file ? [{ ...file, cloud, variable, format: PLAIN, valueFor: (copy) => copy }] : [];
  };
  return [
    ...plain('eks', AWS_FILE_VARIABLE),
    ...plain('aks', AZURE_FILE_VARIABLE),
    ...GOOGLE_VARIABLES.flatMap((variable) => externalAccount(variable, env[variable] ?? '', open) ?? []),
  ];
}

/** Google's variables name credentials, or hold them, which in turn name the assertion's file. */
function externalAccount(
  variable: string,
  value: string,
  open: (path: unknown) => Pick<AssertionFile, 'path' | 'text'> | undefined,
): AssertionFile | undefined {
  const isInline = value.trimStart().startsWith('{');
  const credentials = recordIn(isInline ? value : (open(value)?.text ?? ''));
  const account = isRecord(credentials.source_credentials) ? credentials.source_credentials : credentials;
  const { type, credential_source: source } = account;
  if (type !== 'external_account' || !isRecord(source)) return undefined;
  const file = open(source.file);
  const { type: syntax, subject_token_field_name: field } = isRecord(source.format) ? source.format : {};
  return (
    file && {
      ...file,
      cloud: 'gke',
      variable,
      format: syntax === 'json' ? inJsonField(String(field)) : PLAIN,
      valueFor(copy, save) {
        const text = JSON.stringify(credentials, (_, each) =>
          each === source ? { ...source, file: copy } : each,
        );
        return isInline ? text : save(text);
      },
    }
  );
}

function inJsonField(field: string): Format {
  return {
    read: (text) => String(recordIn(text)[field] ?? ''),
    write: (text, assertion) => JSON.stringify({ ...recordIn(text), [field]: assertion }),
  };
}

function recordIn(text: string): Record<string, unknown> {
  const value = parseJson(text);
  return isRecord(value) ? value : {};
}

/** Reads only a small, ordinary file. Reading a pipe would take its contents from Terraform. */
export function readFile(path: string): string | undefined {
  return orUndefined(() => {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_BYTES
      ? decodeText(readFileSync(path, { flag: readingFlag(path) }))
      : undefined;
  });
}
