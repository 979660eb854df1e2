import { execa } from 'execa';
import * as z from 'zod/mini';
import { SECOND } from '../../../base/duration.ts';
import { TfauthError } from '../../../base/errors.ts';
import { parseJson } from '../../../base/json.ts';
import { redact } from '../../../base/redact.ts';
import type { Context } from '../http.ts';
import { accountIn } from './impersonation.ts';
import { readText } from './read-file.ts';
import type { ExternalAccount, SubjectSource } from './schema.ts';

type Program = NonNullable<SubjectSource['executable']>;

const programReply = z.object({
  version: z.literal(1),
  success: z.boolean(),
  id_token: z.optional(z.string()),
  saml_response: z.optional(z.string()),
  expiration_time: z.optional(z.number()),
  message: z.optional(z.string()),
});

/** Gets a subject token from the program that a credentials file names, or from the answer that it saved. */
export async function programSubjectToken(
  account: ExternalAccount,
  program: Program,
  context: Context,
): Promise<string> {
  if (context.env.GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES !== '1') {
    throw new TfauthError(
      'the Google credentials name a program to run; set GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1 to allow it',
    );
  }
  context.folderBound = true;
  const saved =
    program.output_file && (await readText(program.output_file, 'output_file', context).catch(() => ''));
  const kept = programReply.safeParse(parseJson(saved ?? '')).data;
  const reusable = kept?.expiration_time === undefined ? undefined : currentToken(kept);
  if (reusable) return reusable;

  const [name = '', ...args] = program.command.trim().split(/\s+/);
  const result = await execa(name, args, {
    cwd: context.cwd,
    extendEnv: false,
    env: {
      ...context.env,
      GOOGLE_EXTERNAL_ACCOUNT_AUDIENCE: account.audience,
      GOOGLE_EXTERNAL_ACCOUNT_TOKEN_TYPE: account.subject_token_type,
      GOOGLE_EXTERNAL_ACCOUNT_INTERACTIVE: '0',
      GOOGLE_EXTERNAL_ACCOUNT_IMPERSONATED_EMAIL: accountIn(account.service_account_impersonation_url),
      GOOGLE_EXTERNAL_ACCOUNT_OUTPUT_FILE: program.output_file,
    },
    stdin: 'ignore',
    stderr: 'ignore',
    timeout: program.timeout_millis ?? 30 * SECOND,
    cancelSignal: context.signal,
    reject: false,
  });
  const reply = programReply.safeParse(parseJson(result.stdout ?? '')).data;
  const token = reply && !result.failed ? currentToken(reply) : undefined;
  if (token) return token;
  const ending =
    result.timedOut || result.isCanceled ? 'took too long' : (result.code ?? `exit code ${result.exitCode}`);
  const cause = redact(reply?.message ?? ending);
  throw new TfauthError(
    `${name} gave no current subject token for Google (${cause}); run it by hand to see why`,
  );
}

function currentToken(reply: z.infer<typeof programReply>): string | undefined {
  const expired = reply.expiration_time !== undefined && reply.expiration_time * SECOND <= Date.now();
  return reply.success && !expired ? reply.id_token || reply.saml_response : undefined;
}
