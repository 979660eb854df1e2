import { type Environment, firstSet } from '../../base/environment.ts';
import { messageOf } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord } from '../../base/json.ts';
import { isShortLived } from '../../clouds/assertion.ts';
import type { Cloud, CloudName, Identity } from '../../clouds/cloud.ts';
import { ALL_CLOUDS, clientOf } from '../../clouds/registry.ts';
import { assertionFiles, readFile } from '../../clouds/renewal/files.ts';
import { requestFor } from '../../live/broker/minter.ts';
import { constantIdentity, copyIdentity } from '../../live/override/identity-args.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { object } from '../../terraform/hcl/build.ts';
import type { Body } from '../../terraform/hcl/syntax.ts';
import type { QueryContext } from '../../terraform/query/context.ts';
import { evaluatorFor } from '../../terraform/query/evaluator.ts';
import type { Run } from '../context.ts';

/** The provider arguments that give an assertion, and the others on which its exchange depends. */
const ARGUMENTS: Readonly<Record<CloudName, Record<'giving' | 'deciding', readonly string[]>>> = {
  eks: { giving: ['assume_role_with_web_identity'], deciding: [] },
  gke: { giving: ['external_credentials'], deciding: ['impersonate_service_account', 'scopes'] },
  aks: {
    giving: ['oidc_token', 'oidc_token_file_path'],
    deciding: [
      'tenant_id',
      'client_id',
      'use_oidc',
      'use_aks_workload_identity',
      'environment',
      'metadata_host',
    ],
  },
};

interface Login {
  readonly cloud: Cloud;
  /** The provider's arguments that are written out. */
  readonly known: Identity['arguments'];
  /** HCL for all of them, where the exchange depends on one that is not. */
  readonly question?: string | undefined;
}

/**
 * A provider may first ask for a token once its cluster has been built, long after the job's assertion has ended. This
 * exchanges the assertion while Terraform starts, and the cloud's client keeps the result.
 */
export async function logInEarly(
  run: Run,
  { invocation, configuration, plan }: Pick<QueryContext, 'invocation' | 'configuration' | 'plan'>,
): Promise<void> {
  const { env, folder: cwd, reporter } = run;
  const logins = ALL_CLOUDS.flatMap((cloud) => loginsOf(cloud, configuration, run));
  // Asking Terraform takes a second or more, and only a command that changes things takes long enough to need it.
  const isLong = ['apply', 'destroy'].includes(invocation.command);
  const questions = isLong ? logins.flatMap(({ question }) => question ?? []) : [];
  const evaluate = evaluatorFor({ ...run, invocation, configuration, plan });
  const answers = questions.length > 0 ? await evaluate(questions) : [];
  for (const { cloud, known, question = '' } of logins) {
    const answer = answers[questions.indexOf(question)]?.value;
    const identity = { arguments: { ...known, ...(isRecord(answer) && answer) }, env, cwd };
    // A provider that needs the login meets the same failure, and reports it.
    void clientOf(cloud)
      .then((client) => client.logInEarly(requestFor({ cloud, identity, cluster: {} })))
      .catch((error) => reporter.debug(`could not log in early: ${messageOf(error)}`));
  }
}

function loginsOf(cloud: Cloud, { root, modules }: Configuration, { env, folder }: Run): Login[] {
  const { giving, deciding } = ARGUMENTS[cloud.name];
  const isInEnvironment = assertionsIn(cloud.name, env, folder).some(isShortLived);
  const blocks = modules.flatMap((module) =>
    module.providers
      .filter(({ name }) => cloud.providerTypes.includes(module.providerType(name)))
      .map(({ body }) => ({ module, body })),
  );
  const ofProviders = blocks.flatMap(({ module, body }): Login[] => {
    const isGiven = isInEnvironment || giving.some((name) => body.names.includes(name));
    // In a pipeline, a profile or a credentials file may lead to an assertion too.
    if (!isGiven && !firstSet(env, 'CI', 'TF_BUILD')) return [];
    const known = writtenArguments(body, cloud);
    const lacksOne = [...giving, ...deciding].some((name) => body.names.includes(name) && !(name in known));
    // The console sees only the root module.
    const copy =
      isGiven && lacksOne && module === root ? copyIdentity(body, cloud.identityArguments) : undefined;
    return [{ cloud, known, question: copy && object([...copy.plain, ...copy.secret]) }];
  });
  const all = blocks.length === 0 && isInEnvironment ? [{ cloud, known: {} }] : ofProviders;
  return [...new Map(all.map((login) => [JSON.stringify(login), login])).values()];
}

function writtenArguments(body: Body, { identityArguments }: Cloud): Identity['arguments'] {
  const each = Object.entries(identityArguments).map(([name, shape]) =>
    constantIdentity(body, { [name]: shape }),
  );
  return Object.assign({}, ...each);
}

function assertionsIn(cloud: CloudName, env: Environment, folder: string): string[] {
  const { TF_AWS_WEB_IDENTITY_TOKEN, ARM_OIDC_TOKEN, ARM_OIDC_TOKEN_FILE_PATH: path } = env;
  const others = {
    eks: [TF_AWS_WEB_IDENTITY_TOKEN],
    gke: [],
    aks: [ARM_OIDC_TOKEN, path && readFile(resolvePath(folder, path))],
  };
  const files = assertionFiles(env, folder).filter((file) => file.cloud === cloud);
  return [
    ...files.map(({ format, text }) => format.read(text)),
    ...others[cloud].flatMap((each) => each ?? []),
  ];
}
