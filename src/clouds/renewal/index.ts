import type { Environment } from '../../base/environment.ts';
import { codeOf, TfauthError } from '../../base/errors.ts';
import type { TempFolder } from '../../base/files/temp-folder.ts';
import { groupBy } from '../../base/groups.ts';
import { environmentKeys } from '../eks/credentials/environment.ts';
import {
  AWS_FILE_VARIABLE,
  AZURE_FILE_VARIABLE,
  AZURE_ORIGINAL_VARIABLE,
  ROLE_VARIABLE,
} from '../pipeline.ts';
import { isPrivate } from '../private-file.ts';
import type { RoleRequest } from './aws-role.ts';
import { mayCompareAssertions } from './azurerm.ts';
import type { RenewalContext } from './context.ts';
import { assertionFiles } from './files.ts';

export interface Renewals extends RenewalContext {
  readonly role: RoleRequest | undefined;
  /** False when Terragrunt, a provisioner or a Kubernetes client started this tfauth, and may have chosen its keys. */
  readonly isStartedByUser: boolean;
  /** The folder that Terraform runs in. It is undefined for a stack. */
  readonly folder: string | undefined;
  /** Holds the private files. */
  readonly scratch: TempFolder;
  /** The texts of the configuration: Terraform's, or for a stack, Terragrunt's. */
  texts(): readonly string[];
}

/**
 * Keeps the job's logins alive until this process ends. Returns the variables to set for everything that it starts,
 * and as undefined, those to remove.
 */
export async function renewLogins(given: Renewals): Promise<Environment> {
  const { role, env, reporter } = given;
  const logsIn = role && (given.isStartedByUser || !environmentKeys(env));
  const files = assertionFiles(env, given.folder).filter(
    ({ variable, path }) =>
      !isPrivate(path) && !(logsIn && variable === AWS_FILE_VARIABLE) && mayCopy(variable, given),
  );
  const [startRole, ...startOthers] = await Promise.all([
    logsIn ? (await import('./aws-role.ts')).renewAwsRole(role, given) : undefined,
    ...[...groupBy(files, ({ path }) => path).values()].map(async (same) =>
      (await import('./given-assertion.ts')).renewGivenAssertion(same, given),
    ),
  ]);

  // The files are written last, because nothing would remove them after a signal during the wait.
  const changes: Record<string, string | undefined> = { ...(role && { [ROLE_VARIABLE]: role.arn }) };
  try {
    for (const start of [startRole, ...startOthers]) Object.assign(changes, start?.(given.scratch));
  } catch (error) {
    if (!codeOf(error)) throw error;
    const problem = `cannot write to the temporary folder (${codeOf(error)})`;
    if (startRole) throw new TfauthError(`${problem}. Free some space, or set TMPDIR.`);
    reporter.warn(`${problem}, so the job's assertion is not renewed.`);
  }
  if (changes[AZURE_FILE_VARIABLE]) changes[AZURE_ORIGINAL_VARIABLE] = env[AZURE_FILE_VARIABLE];
  return { ...originalForAzurerm(given), ...changes };
}

function mayCopy(variable: string, { env, folder, texts }: Renewals): boolean {
  // Terragrunt could put the private path in a saved plan or a backend's settings, which outlive the file.
  const readByTerragrunt = new RegExp(`get_env\\(\\s*\\\\?"${variable}\\b`);
  if (!folder && texts().some((text) => readByTerragrunt.test(text))) return false;
  return variable !== AZURE_FILE_VARIABLE || !mayCompareAssertions(env, texts());
}

/** A stack's tfauth cannot see the units' own configuration, so a unit may have to go back to the pipeline's file. */
function originalForAzurerm({ env, texts }: Renewals): Environment {
  const original = env[AZURE_ORIGINAL_VARIABLE];
  const goesBack = original && isPrivate(env[AZURE_FILE_VARIABLE]) && mayCompareAssertions(env, texts());
  return goesBack ? { [AZURE_FILE_VARIABLE]: original } : {};
}
