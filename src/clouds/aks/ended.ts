import type { Environment } from '../../base/environment.ts';
import { LoginEndedError, type LoginKind } from '../login.ts';
import { loginOf } from '../remedies.ts';
import type { ApplicationAuth, CliAuth } from './auth.ts';

/** An assertion, a secret, a certificate or a refresh token has expired or was revoked, or a policy wants a new sign-in. */
const ENDED =
  /AADSTS(?:700024|7000222|1000502|70008[24]?|70043|50173|5013[23]|50078)\b|AADSTS700027\b.*key used is expired/;

const KINDS = {
  secret: 'azure-secret',
  certificate: 'azure-certificate',
  assertion: 'azure-assertion',
} as const satisfies Record<string, LoginKind>;

/** Returns an error if what Entra said, as `problem` quotes it, means that the login is over. */
export function asEndedLogin(
  auth: ApplicationAuth | CliAuth,
  problem: string,
  env: Environment,
): LoginEndedError | undefined {
  // A pipeline gives a new assertion each time, so that login does not end.
  if (auth.method === 'pipeline' || !ENDED.test(problem)) return undefined;
  const login =
    auth.method === 'cli'
      ? loginOf(cliKind(problem), 'the login of az', { env })
      : loginOf(KINDS[auth.method], `the ${auth.method} of application ${auth.clientId}`, { env });
  return new LoginEndedError(login, problem);
}

/** az may itself have logged in as an application, which a plain `az login` would not put right. */
function cliKind(problem: string): LoginKind {
  if (problem.includes('AADSTS700024')) return 'azure-cli-assertion';
  return problem.includes('AADSTS7000222') ? 'azure-secret' : 'azure-cli';
}
