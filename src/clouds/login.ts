import { TfauthError } from '../base/errors.ts';

/** The ways to log in that can end in mid-run. Each has a remedy of its own. */
export type LoginKind =
  | 'aws-session-keys'
  | 'aws-permanent-keys'
  | 'aws-web-identity'
  | 'aws-sso'
  | 'aws-login'
  | 'aws-process'
  | 'aws-machine'
  | 'azure-secret'
  | 'azure-certificate'
  | 'azure-assertion'
  | 'azure-cli'
  | 'azure-cli-assertion'
  | 'google-key'
  | 'google-user'
  | 'google-federation'
  | 'google-token';

export interface Remedy {
  readonly text: string;
  /** Each is one line for a POSIX shell. */
  readonly commands?: readonly string[];
  /** HCL or YAML to add. */
  readonly snippet?: string;
}

export interface Login {
  readonly kind: LoginKind;
  /** Names the login in a sentence, as in `the AWS session keys`. */
  readonly label: string;
  readonly remedy: readonly Remedy[];
}

/** The cloud itself has said that a login is over, so neither a retry nor more access would help. */
export class LoginEndedError extends TfauthError {
  /** `problem` is what the cloud said, without the remedy. */
  constructor(
    readonly login: Login,
    readonly problem: string,
  ) {
    super(`${problem}. ${remedyLine(login.remedy)}`);
  }
}

/** A remedy on one line, without its last full stop. */
export function remedyLine(remedy: readonly Remedy[]): string {
  const steps = remedy.map(({ text, commands, snippet }) =>
    [text, commands?.join('; '), snippet?.replace(/\n\s*/g, ' ')].filter(Boolean).join(' '),
  );
  return steps.map((step) => step.replace(/\.$/, '')).join('. ');
}
