import { HOUR, MINUTE } from '../../base/duration.ts';
import { firstSet } from '../../base/environment.ts';
import { environmentKeys } from '../../clouds/eks/credentials/environment.ts';
import { claimedTime, jwtClaims } from '../../clouds/jwt.ts';
import { remedyLine } from '../../clouds/login.ts';
import { announceEnd, type LoginEnd, NOTICE } from '../../clouds/login-end.ts';
import { ROLE_VARIABLE } from '../../clouds/pipeline.ts';
import { remedyFor } from '../../clouds/remedies.ts';
import type { Sources } from '../../terraform/config/index.ts';
import type { Run } from '../context.ts';

/** azurerm prefers any of these to an assertion. */
const OTHER_AZURE_LOGINS = [
  'ARM_CLIENT_SECRET',
  'ARM_CLIENT_SECRET_FILE_PATH',
  'ARM_CLIENT_CERTIFICATE',
  'ARM_CLIENT_CERTIFICATE_PATH',
];
const SETS_SESSION_KEYS = /\bAWS_SESSION_TOKEN"?\s*[=:]/;
/** No timer is set for an end that no run lives to see. */
const LONGEST_RUN = 240 * HOUR;

/** Announces the end of the logins that Terraform itself takes from the environment, for its providers and its state. */
export function scheduleNotices(
  { env, reporter }: Pick<Run, 'env' | 'reporter'>,
  { modules }: Sources,
): void {
  const uses = (pattern: RegExp) => modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
  const schedule = (end: LoginEnd, ahead: number) => {
    const left = end.endsAt - Date.now();
    // An end that has passed may be left over from an earlier login. If it is not, the diagnosis names it.
    if (left <= 0 || left > LONGEST_RUN) return;
    if (left <= ahead) announceEnd(reporter, end);
    else setTimeout(announceEnd, left - ahead + 1, reporter, end).unref();
  };

  const { sessionToken, expiresAt } = environmentKeys(env)?.credentials ?? {};
  if (sessionToken && uses(/"(?:aws|s3)"|"aws_/)) {
    const remedy = remedyLine(remedyFor('aws-session-keys', { env }));
    if (expiresAt)
      schedule(
        { cloud: 'eks', label: 'the AWS session in the environment', endsAt: expiresAt, remedy },
        NOTICE,
      );
    if (env[ROLE_VARIABLE]) reporter.warn(`the AWS keys here cannot be renewed. ${remedy}`, 'login of eks');
  }

  if (env[ROLE_VARIABLE] && uses(/local-exec/) && uses(SETS_SESSION_KEYS)) {
    const remedy = 'If it may outlast them, let it use the role of --aws-role, or a profile with a role';
    reporter.warn(`the AWS keys that a provisioner sets cannot be renewed. ${remedy}`, 'login of eks');
  }

  const endsAt = claimedTime(jwtClaims(env.ARM_OIDC_TOKEN ?? '').exp);
  if (endsAt && !firstSet(env, ...OTHER_AZURE_LOGINS) && uses(/"azurerm[_"]/)) {
    const label = 'the ARM_OIDC_TOKEN that the azurerm provider and backend were given';
    // Such an assertion lives only minutes, which is enough for most runs.
    schedule(
      { cloud: 'aks', label, endsAt, remedy: remedyLine(remedyFor('azure-assertion', { env })) },
      MINUTE,
    );
  }
}
