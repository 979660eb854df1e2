import { type Login, LoginEndedError } from '../../login.ts';
import { loginOf } from '../../remedies.ts';
import type { AwsConfig } from '../config.ts';
import { type CredentialSource, rootOf } from './types.ts';

export function loginEnded(source: CredentialSource, config: AwsConfig, problem: string): LoginEndedError {
  return new LoginEndedError(loginBehind(source, config), problem);
}

/** The login at the start of a chain of roles, which is the one that the user has to renew. */
export function loginBehind(source: CredentialSource, { env }: AwsConfig): Login {
  const root = rootOf(source);
  const profile = 'profile' in root ? root.profile : undefined;
  const given = { env, profile };
  switch (root.kind) {
    case 'keys':
      return root.credentials.sessionToken
        ? loginOf('aws-session-keys', 'the AWS session', given)
        : loginOf('aws-permanent-keys', 'the AWS access key', given);
    case 'web-identity':
      return loginOf('aws-web-identity', `the web identity for ${root.role.arn}`, {
        env,
        argument: 'text' in root.token ? 'web_identity_token' : undefined,
      });
    case 'sso':
      return loginOf('aws-sso', `the SSO login of the AWS profile "${profile}"`, given);
    case 'login':
      return loginOf('aws-login', `the login of the AWS profile "${profile}"`, given);
    case 'process':
      return loginOf('aws-process', `the login of the AWS profile "${profile}"`, given);
    case 'container':
    case 'instance':
      return loginOf('aws-machine', `the AWS role of this ${root.kind}`, given);
  }
}
