import { HOUR, MINUTE } from '../../base/duration.ts';
import { type Environment, firstSet } from '../../base/environment.ts';
import { messageOf, TfauthError } from '../../base/errors.ts';
import { type AwsConfig, readAwsConfig } from '../eks/config.ts';
import { environmentKeys, KEY_VARIABLES } from '../eks/credentials/environment.ts';
import { assumeWebIdentity, callerArn } from '../eks/credentials/sts.ts';
import { RefusedCredentialsError } from '../eks/credentials/types.ts';
import { principalOf } from '../eks/token.ts';
import { TemporaryError } from '../http.ts';
import { requestAssertion } from '../issuer.ts';
import { jwtClaims } from '../jwt.ts';
import { AWS_FILE_VARIABLE, githubIssuer, pipelineOf } from '../pipeline.ts';
import { privateName } from '../private-file.ts';
import type { RenewalContext, Start } from './context.ts';
import { PLAIN } from './files.ts';
import { FreshFile } from './fresh-file.ts';
import { watchLogin } from './needed.ts';
import { rideOut } from './ride-out.ts';

export interface RoleRequest {
  readonly arn: string;
  readonly sessionName: string | undefined;
  readonly audience: string | undefined;
}

/** The defaults of aws-actions/configure-aws-credentials. */
const DEFAULT_SESSION_NAME = 'GitHubActions';
const DEFAULT_AUDIENCE = 'sts.amazonaws.com';
/** An AWS SDK starts its next session at most this long before the last one ends. */
const SDK_MARGIN = 15 * MINUTE;
/** These partitions have no global STS, to ask when no region is set. */
const HOME_REGIONS: Readonly<Record<string, string>> = {
  'aws-cn': 'cn-north-1',
  'aws-us-gov': 'us-gov-west-1',
};

/** Logs in to a role through a GitHub job's OIDC endpoint, in a way that every AWS SDK renews by itself. */
export async function renewAwsRole(role: RoleRequest, context: RenewalContext): Promise<Start> {
  const { arn, audience = DEFAULT_AUDIENCE } = role;
  const { env, cwd, reporter } = context;
  const issuer = githubIssuer(env);
  if (!issuer) throw new TfauthError(`cannot log in as ${arn}: ${whyNoIssuer(env)}.`);
  const patiently = <Result>(call: (signal: AbortSignal) => Promise<Result>) =>
    rideOut(call, (error) => reporter.note(`waiting to log in as ${arn}: ${error.message}`));
  const renew = (_: string, signal: AbortSignal) => requestAssertion(issuer, audience, { env, cwd, signal });

  const cluster = { location: HOME_REGIONS[arn.split(':')[1] ?? ''] };
  const config = readAwsConfig({ identity: { arguments: {}, env, cwd }, cluster });
  const earlierName = await patiently((signal) => sessionNameInUse(arn, config, signal));
  const sessionName = role.sessionName ?? earlierName ?? DEFAULT_SESSION_NAME;
  const assertion = await patiently(async (signal) => {
    const text = await renew('', signal);
    // Terraform would meet a refusal only later, and name it less clearly.
    await assumeWebIdentity(
      { kind: 'web-identity', role: { arn, sessionName }, token: { text } },
      config,
      signal,
    ).catch((error) => {
      throw error instanceof TemporaryError ? error : refusal(error, text);
    });
    return text;
  });
  reporter.debug(`logged in as ${arn}, with the session name ${sessionName}`);
  for (const warning of profileWarnings(config)) reporter.warn(warning);

  return (folder) => {
    const path = folder.path(privateName('aws-role'));
    const onRenewed = () => reporter.debug(`renewed the assertion for ${arn}`);
    const onEnded = (problem: string) =>
      reporter.warn(
        `cannot renew the login as ${arn}: ${problem}. Its sessions last up to an hour, and tfauth keeps trying.`,
      );
    const file = new FreshFile({ path, format: PLAIN, renew, onRenewed, onEnded }, assertion, true);
    file.keepFresh();
    // Without tfauth the job has one session, of an hour unless its keys say otherwise.
    const sessionEnd = Date.parse(env.AWS_CREDENTIAL_EXPIRATION ?? '') || Date.now() + HOUR;
    watchLogin(() => Date.now() > sessionEnd && file.wasReadSince(sessionEnd - SDK_MARGIN));
    return {
      // Keys in the environment would win over the file.
      ...Object.fromEntries(KEY_VARIABLES.map((name) => [name, undefined])),
      [AWS_FILE_VARIABLE]: path,
      AWS_ROLE_ARN: arn,
      AWS_ROLE_SESSION_NAME: sessionName,
    };
  };
}

function whyNoIssuer(env: Environment): string {
  return pipelineOf(env) === 'github'
    ? 'this job cannot ask for an OIDC assertion. Give it "id-token: write" under permissions'
    : '--aws-role and TFAUTH_AWS_ROLE work only in a GitHub Actions job with "id-token: write", and ACTIONS_ID_TOKEN_REQUEST_URL is not set';
}

/** The session name of the login that is about to be replaced. Rejects if live keys are somebody else's. */
async function sessionNameInUse(
  arn: string,
  config: AwsConfig,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { env } = config;
  const isTheRole = (other = '') => principalOf(other).id === principalOf(arn).id;
  const keys = environmentKeys(env);
  if (!keys) return isTheRole(env.AWS_ROLE_ARN) ? firstSet(env, 'AWS_ROLE_SESSION_NAME') : undefined;
  const caller = await callerArn(keys.credentials, config, signal).catch((error) => {
    if (!(error instanceof RefusedCredentialsError)) throw error;
  });
  if (!caller || isTheRole(caller)) return caller?.split('/').at(-1);
  throw new TfauthError(
    `the AWS keys in the environment belong to ${principalOf(caller).label}, and not to ${arn}, so tfauth did not replace them. ` +
      'Give --aws-role or TFAUTH_AWS_ROLE the role that they belong to, or remove the keys.',
  );
}

/** A trust policy is written in terms of these claims, which are no secret. */
function refusal(error: unknown, assertion: string): TfauthError {
  const { iss, aud, sub } = jwtClaims(assertion);
  return new TfauthError(
    `${messageOf(error)}. This job's issuer is ${iss}, its audience ${aud} and its subject ${sub}.`,
  );
}

/** Keys in the environment beat the chosen profile in nearly every SDK, and a web identity does not. */
function* profileWarnings({ profile, profileName = 'default', shared }: AwsConfig): Generator<string> {
  if (profile.role_arn || profile.aws_access_key_id)
    yield `the AWS profile "${profileName}" has a login of its own, which the AWS CLI or an older provider or backend may prefer to --aws-role. Remove it from this job.`;
  const [heading] =
    [...shared.sections].find(([, values]) => values.credential_source === 'Environment') ?? [];
  if (heading)
    yield `the AWS ${heading} takes its keys from the environment, where --aws-role leaves none. In its place, use assume_role in the provider.`;
}
