import { execa } from 'execa';
import * as z from 'zod/mini';
import type { Environment } from '../../base/environment.ts';
import { isProgramMissing, TfauthError } from '../../base/errors.ts';
import { parseJson } from '../../base/json.ts';
import { redact } from '../../base/redact.ts';
import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import { ENDED_LOGIN } from '../ended-logins.ts';
import type { Exec } from './connection-args.ts';

const MAX_MESSAGE_LENGTH = 400;
/** The clouds' own names for an error, and failing those, the word itself. */
const CAUSE_MARKS = [ENDED_LOGIN, /AADSTS\d+|An error occurred \(|\binvalid_[a-z]+\b/, /\b\w*error\b/i];

const reply = z.object({
  apiVersion: z.optional(z.string()),
  status: z.object({
    token: z.optional(z.string()),
    clientCertificateData: z.optional(z.string()),
    clientKeyData: z.optional(z.string()),
  }),
});

/** Runs a block's own plugin as its provider would, but with no terminal to ask questions on. */
export async function runExecPlugin(exec: Exec, env: Environment, cwd: string, signal: AbortSignal) {
  const { command, args, api_version: apiVersion = EXEC_API_VERSION } = exec;
  const info = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec: { interactive: false } });
  const result = await execa(command, args ?? [], {
    cwd,
    env: { ...env, ...exec.env, KUBERNETES_EXEC_INFO: info },
    extendEnv: false,
    stdin: 'ignore',
    reject: false,
    cancelSignal: signal,
  });
  if (result.failed && isProgramMissing(result)) throw new TfauthError(`${command} was not found`);
  if (result.isCanceled) throw new TfauthError(`${command} did not answer in time`);
  if (result.failed) {
    const message = gistOf(redact(withoutSecrets(result.stderr ?? '', exec)));
    throw new TfauthError(
      `${command} failed (${result.code ?? `exit code ${result.exitCode}`})${message && `: ${message}`}`,
    );
  }
  const printed = reply.safeParse(parseJson(result.stdout)).data;
  const { token, clientCertificateData: cert, clientKeyData: key } = printed?.status ?? {};
  if (!token && !(cert && key)) throw new TfauthError(`${command} printed no ExecCredential`);
  if (exec.api_version && printed?.apiVersion && printed.apiVersion !== apiVersion)
    throw new TfauthError(
      `${command} answers in ${printed.apiVersion}, but its api_version is ${apiVersion}`,
    );
  return { token, certificate: cert && key ? { cert, key } : undefined };
}

/** A message on one line. Of a long one, the part around its cause is kept, which may be in any of its lines. */
export function gistOf(message: string): string {
  const text = message
    .replace(/[-=]{8,}/g, ' ')
    .replace(/\s+/g, ' ')
    .trim();
  if (text.length <= MAX_MESSAGE_LENGTH) return text;
  const mark = CAUSE_MARKS.map((pattern) => pattern.exec(text)).find(Boolean);
  const markEnd = mark ? mark.index + mark[0].length : text.length;
  const start = Math.max(0, Math.min(markEnd - MAX_MESSAGE_LENGTH / 3, text.length - MAX_MESSAGE_LENGTH)) | 0;
  const end = start + MAX_MESSAGE_LENGTH;
  return `${start > 0 ? '…' : ''}${text.slice(start, end)}${end < text.length ? '…' : ''}`;
}

/** The value of an option, under any of its names. */
export function optionOf({ args }: Exec, ...names: readonly string[]): string | undefined {
  const words = (args ?? []).flatMap((word) => (word.startsWith('-') ? word.split(/=(.*)/s, 2) : [word]));
  const at = words.findLastIndex((word) => names.includes(word));
  return at === -1 ? undefined : words[at + 1];
}

/** A plugin's error message may quote the secrets in its arguments or environment. */
function withoutSecrets(message: string, exec: Exec): string {
  const isSecret = (name: string) => /secret|token|password|key/i.test(name);
  const options = (exec.args ?? [])
    .map((word) => word.replace(/=.*/s, ''))
    .filter((word) => word.startsWith('-') && isSecret(word));
  const secrets = [
    ...options.map((name) => optionOf(exec, name)),
    ...Object.entries(exec.env ?? {}).map(([name, value]) => (isSecret(name) ? value : undefined)),
  ];
  return secrets.reduce<string>(
    (text, secret) => (secret ? text.replaceAll(secret, '[redacted]') : text),
    message,
  );
}
