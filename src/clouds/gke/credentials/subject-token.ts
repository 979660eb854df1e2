import * as z from 'zod/mini';
import { TfauthError } from '../../../base/errors.ts';
import { parseJson } from '../../../base/json.ts';
import { callGoogle, step } from '../http.ts';
import type { Session } from '../session.ts';
import { awsSubjectToken } from './aws-subject.ts';
import { readText } from './read-file.ts';
import type { CredentialSource, ExternalAccount } from './schema.ts';

/** The outside proof of identity. The library's own suppliers read this process's environment and folder. */
export async function subjectToken(account: ExternalAccount, session: Session): Promise<string> {
  const source = account.credential_source;
  const { file, url, headers, executable } = source;
  if (source.environment_id === 'aws1') return awsSubjectToken(account, session);
  if (file) return extract(await readText(file, 'credential_source.file', session), source);
  if (url && !source.environment_id) {
    const remedy = 'check credential_source.url and its headers, which in CI last only as long as the job';
    const reply = await step('fetch the subject token', remedy, () =>
      callGoogle(url, { headers: headers ?? {} }, session),
    );
    return extract(reply, source);
  }
  if (executable)
    return (await import('./program-subject.ts')).programSubjectToken(account, executable, session);
  throw new TfauthError(
    "the Google credentials' credential_source is of a kind that tfauth cannot use; give a file, url, executable or aws1 source",
  );
}

function extract(text: string, { format }: CredentialSource): string {
  const field = format?.type === 'json' ? (format.subject_token_field_name ?? '') : undefined;
  const fields = z.record(z.string(), z.unknown()).safeParse(parseJson(text)).data;
  const token = field === undefined ? text.trim() : fields?.[field];
  if (typeof token === 'string' && token !== '') return token;
  const fault = field === undefined ? 'is empty' : `has no JSON field "${field}"`;
  throw new TfauthError(`the subject token ${fault}; check credential_source in the Google credentials`);
}
