// What each service does with a recipe, as far as the recipes rely on it. A step that fails throws.
import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parse } from 'yaml';
import { impersonationUrl } from '../../lab/google/index.ts';
import { type Lab, type Project, succeed } from '../../lab/index.ts';
import { ROOT } from '../../lab/paths.ts';
import type { Pipeline } from '../../lab/pipeline.ts';
import { installActionWrapper } from '../wrapper/action-wrapper.ts';

type Variables = Record<string, string>;

export interface Job {
  readonly lab: Lab;
  readonly project: Project;
  readonly pipeline: Pipeline;
}

/** Stdin stays open, as it does under a runner. */
const shell = ({ project }: Job, words: string[], env: Variables = {}) =>
  succeed(project.run(words, { env, interactive: true }));

function prependPath({ env }: Project, folders: string[]): void {
  env.PATH = [...folders, env.PATH].join(delimiter);
}

interface GithubJob {
  env?: Variables;
  steps: { uses?: string; with?: Variables; run?: string }[];
}

export async function runOnGithub(job: Job, { env, steps }: GithubJob, server: string): Promise<void> {
  Object.assign(job.project.env, job.pipeline.github, { GITHUB_ACTIONS: 'true' }, env);
  for (const { uses = '', with: inputs = {}, run } of steps) {
    const [action] = uses.split('@');
    if (run) await shell(job, ['bash', '-e', '-c', run]);
    else if (action === 'hashicorp/setup-terraform') installActionWrapper(job.lab, job.project);
    else if (action === 'google-github-actions/auth') logInToGoogle(job, inputs);
    else if (action === 'OWNER/tfauth/.github/actions/setup-tfauth') await setUpTfauth(job, inputs, server);
    else if (action !== 'actions/checkout') throw new Error(`The lab does not know the action ${uses}`);
  }
}

async function setUpTfauth(job: Job, inputs: Variables, server: string): Promise<void> {
  const [folder, temp] = [join(ROOT, '.github/actions/setup-tfauth'), job.lab.folder()];
  const text = readFileSync(join(folder, 'action.yml'), 'utf8')
    .replace(/\$\{\{ inputs\.(\S+) \}\}/g, (_, name) => JSON.stringify(inputs[name] ?? ''))
    .replace(/\$\{\{ github\.action_repository .*/, 'OWNER/tfauth');
  const [{ run, env }] = parse(text).runs.steps;
  const files = { GITHUB_PATH: join(temp, 'path'), GITHUB_ENV: join(temp, 'env') };
  for (const file of Object.values(files)) writeFileSync(file, '');
  await shell(job, ['bash', '-e', '-c', run], {
    ...env,
    ...files,
    GITHUB_ACTION_PATH: folder,
    GITHUB_SERVER_URL: server,
    RUNNER_OS: 'Linux',
    RUNNER_ARCH: process.arch.toUpperCase(),
    RUNNER_TEMP: temp,
  });
  const lines = (file: string) => readFileSync(file, 'utf8').split('\n').filter(Boolean);
  prependPath(job.project, lines(files.GITHUB_PATH));
  Object.assign(job.project.env, Object.fromEntries(lines(files.GITHUB_ENV).map((line) => line.split('='))));
}

function logInToGoogle({ project, pipeline }: Job, inputs: Variables): void {
  const audience = `//iam.googleapis.com/${inputs.workload_identity_provider}`;
  const file = {
    type: 'external_account',
    audience,
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: 'https://sts.googleapis.com/v1/token',
    service_account_impersonation_url: impersonationUrl(String(inputs.service_account)),
    credential_source: {
      url: `${pipeline.github.ACTIONS_ID_TOKEN_REQUEST_URL}&audience=${encodeURIComponent(audience)}`,
      headers: { Authorization: `Bearer ${pipeline.requestToken}` },
      format: { type: 'json', subject_token_field_name: 'value' },
    },
  };
  project.write('gha-creds.json', JSON.stringify(file));
  for (const name of ['GOOGLE_APPLICATION_CREDENTIALS', 'CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE'])
    project.env[name] = project.path('gha-creds.json');
}

interface DevOpsPipeline {
  variables: Variables;
  jobs: { steps: { task?: string; bash?: string; env?: Variables; inputs?: Variables }[] }[];
}

/** `connection` is what the AzureCLI task says of its service connection. */
export async function runOnDevOps(job: Job, { variables, jobs }: DevOpsPipeline, connection: Variables) {
  const { SYSTEM_ACCESSTOKEN, SYSTEM_OIDCREQUESTURI, ...ofTask } = job.pipeline.devOps;
  Object.assign(job.project.env, variables, { SYSTEM_OIDCREQUESTURI, AGENT_TEMPDIRECTORY: job.lab.folder() });
  for (const step of jobs.flatMap(({ steps }) => steps)) {
    const [kind = ''] = Object.keys(step);
    if (!['task', 'bash'].includes(kind))
      throw new Error(`Azure DevOps refuses a step that starts with ${kind}, and not with its kind`);
    const { task, bash, env = {}, inputs } = step;
    if (task === 'TerraformInstaller@1') continue;
    // A step gets the job's token only if it asks.
    const asked = JSON.parse(JSON.stringify(env).replace('$(System.AccessToken)', SYSTEM_ACCESSTOKEN));
    const given = task === 'AzureCLI@2' ? { ...asked, ...ofTask, ...connection } : asked;
    const { stdout } = await shell(job, ['bash', '-c', String(bash ?? inputs?.inlineScript)], given);
    prependPath(job.project, stdout.match(/(?<=^##vso\[task\.prependpath\]).*/gm) ?? []);
  }
}

interface GitlabJob {
  variables: Variables;
  id_tokens: Record<string, { aud: string }>;
  before_script: string[];
  script: string;
}

export async function runOnGitlab(job: Job, { variables, id_tokens, before_script, script }: GitlabJob) {
  const tokens = Object.entries(id_tokens).map(([name, { aud }]) => [name, job.pipeline.assertion(aud)]);
  const env = { ...variables, ...Object.fromEntries(tokens), CI_PROJECT_DIR: job.project.dir };
  await shell(job, ['bash', '-eo', 'pipefail', '-c', [...before_script, script].join('\n')], env);
}

type AtlantisStep =
  | 'init'
  | { env: { name: string; value?: string; command: string } }
  | { run: { command: string; shell?: string } };

/** Runs the steps of `plan` or `apply`, for a comment with these flags. */
export async function runOnAtlantis(job: Job, steps: AtlantisStep[], given: Variables, flags: string[]) {
  const env: Variables = {
    ...given,
    COMMENT_ARGS: flags.map((flag) => flag.replace(/./g, '\\$&')).join(','),
  };
  for (const step of steps) {
    if (step === 'init')
      await shell(job, [
        `${env.ATLANTIS_TERRAFORM_DISTRIBUTION}${env.ATLANTIS_TERRAFORM_VERSION}`,
        'init',
        '-input=false',
      ]);
    else if ('run' in step) await shell(job, [step.run.shell ?? 'sh', '-c', step.run.command], env);
    else
      env[step.env.name] =
        step.env.value ?? (await shell(job, ['sh', '-c', step.env.command], env)).stdout.trimEnd();
  }
}
