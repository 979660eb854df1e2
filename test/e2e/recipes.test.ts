import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { zipSync } from 'fflate';
import { expect } from 'vitest';
import { startAks } from '../lab/azure/aks.ts';
import { startGke } from '../lab/google/gke.ts';
import { AUDIENCE, federatedName } from '../lab/google/index.ts';
import { repeats, SHORT_LIFETIME, test, until } from '../lab/index.ts';
import { startPipeline } from '../lab/pipeline.ts';
import { findOnPath } from '../lab/programs/find.ts';
import { serveRelease, sharedRelease, unpackRelease } from '../lab/release.ts';
import { recipe } from './recipes/page.ts';
import { runOnAtlantis, runOnDevOps, runOnGithub, runOnGitlab } from './recipes/runners.ts';

const DOWNLOAD_TOOLS = ['curl', 'gzip', 'mktemp', 'sha256sum', 'tar', 'unzip'];

const EKS = `
  variable "cluster_name" {}
  data "aws_eks_cluster_auth" "this" {
    name = var.cluster_name
  }
  locals {
    token = data.aws_eks_cluster_auth.this.token
  }`;
const GKE = `
  data "google_client_config" "this" {}
  locals {
    token = data.google_client_config.this.access_token
  }`;
const AKS = `
  variable "token" {}
  provider "azurerm" {
    features {}
  }
  data "azurerm_client_config" "this" {}
  locals {
    token = var.token
  }`;

const main = (name) => `
  variable "host" {}
  variable "cluster_ca" {}
  variable "size" { default = "" }
  variable "note" { default = "" }

  provider "kubernetes" {
    host                   = var.host
    cluster_ca_certificate = var.cluster_ca
    token                  = local.token
  }

  resource "terraform_data" "slow_step" {
    provisioner "local-exec" {
      command = "gate"
    }
  }

  resource "kubernetes_config_map_v1" "after" {
    metadata {
      name = "${name}"
    }
    data       = { workspace = terraform.workspace, size = var.size, note = var.note }
    depends_on = [terraform_data.slow_step]
  }`;

async function setUp(lab, skip) {
  const archive = await sharedRelease(skip);
  const release = await serveRelease(lab, archive);
  const pipeline = await startPipeline({ lifetimeMs: 3_600_000 });
  lab.defer(pipeline.close);
  const processor = /-linux-\w+/.exec(archive)[0];

  /** A fresh checkout on a machine that has no tfauth, and none of the programs in `without`. */
  async function checkOut(name, login, { env, programs = [], without = ['node'] }) {
    const project = await lab.project({
      files: { 'main.tf': main(name), 'login.tf': login },
      env: { ...env, TFAUTH_TOKEN_LIFETIME: SHORT_LIFETIME, TFAUTH_RETRIES: '0' },
      programs,
      init: false,
    });
    for (const program of ['tfauth', ...without]) rmSync(join(project.bin, program));
    for (const tool of DOWNLOAD_TOOLS) symlinkSync(findOnPath(tool), join(project.bin, tool));
    return { lab, project, pipeline };
  }
  const read = (heading, values = {}) =>
    recipe(heading, { 'https://github.com': release.url, '-linux-amd64': processor, ...values });
  return { archive, release, pipeline, checkOut, read };
}

/** Lets the tokens expire while every job is in mid-apply. `jobs` holds each job with its promise. */
async function outlast(cluster, jobs) {
  const finished = Promise.all(jobs.map(([, running]) => running));
  const gates = jobs.map(([{ project }]) => project.gate());
  const failure = new AbortController();
  finished.catch((error) => failure.abort(error));
  await until(() => gates.every(({ isReached }) => isReached()), failure.signal);
  await cluster.expireTokens();
  for (const gate of gates) gate.open();
  await finished;
}

const dataOf = async (cluster, name) =>
  (await cluster.admin.get(`/api/v1/namespaces/default/configmaps/${name}`)).data;

// The controls, in which plain Terraform fails, are in long-apply.test.ts, gke.test.ts and aks.test.ts.
test('the recipes for GitHub, GitLab and Atlantis outlast an EKS token', async ({ lab, skip }) => {
  const { archive, release, pipeline, checkOut, read } = await setUp(lab, skip);
  const eks = await lab.eks();
  const role = eks.aws.addRole('deploy', { federation: pipeline });
  await eks.allow(role);
  await eks.allow(eks.aws.addRole('plan', { federation: pipeline }), 'read');
  const values = { 'eu-west-1': eks.record.region };
  const noKeys = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined, AWS_REGION: undefined };
  // The provider's web identity does not read AWS_ENDPOINT_URL.
  const env = { ...eks.env, ...noKeys, AWS_ENDPOINT_URL_STS: eks.aws.url };
  const terraform = join(await lab.install('terraform'), 'bin', 'terraform');

  // setup-terraform's wrapper needs Node.
  const github = await checkOut('github', EKS, { env, without: [] });

  const [planner, gitlab] = [await checkOut('gitlab', EKS, { env }), await checkOut('gitlab', EKS, { env })];
  async function planAndApplyOnGitlab() {
    const stages = read('GitLab CI', { ...values, 'https://releases.hashicorp.com': release.url });
    // The low half of these attributes is for DOS, and the high half is the file's mode.
    const launcher = [Buffer.from(`#!/bin/sh\nexec '${terraform}' "$@"\n`), { os: 3, attrs: 0o755 << 16 }];
    release.files.set('/terraform/1.15.5/terraform_1.15.5_linux_amd64.zip', zipSync({ terraform: launcher }));
    const run = (job, own) => {
      job.project.env.PATH = job.project.bin;
      return runOnGitlab(job, {
        ...stages.default,
        ...own,
        variables: { ...stages.variables, ...own.variables },
      });
    };
    await run(planner, stages.plan);
    for (const file of stages.plan.artifacts.paths)
      gitlab.project.write(file, readFileSync(planner.project.path(file)));
    await run(gitlab, stages.apply);
  }

  const atlantis = await checkOut('atlantis', EKS, { env: eks.env });
  const planFile = atlantis.project.path('my project-staging.tfplan');
  const note = 'a, "b" $(c) \\d';
  async function planAndApplyOnAtlantis() {
    const { plan, apply } = read('Atlantis').workflows.default;
    const { project } = atlantis;
    project.write('env/staging.tfvars', 'size = "small"\n');
    symlinkSync(terraform, join(project.bin, 'terraform1.15.5'));
    project.env.PATH = [await unpackRelease(archive, lab.folder()), project.bin].join(delimiter);
    const given = {
      ATLANTIS_TERRAFORM_DISTRIBUTION: 'terraform',
      ATLANTIS_TERRAFORM_VERSION: '1.15.5',
      WORKSPACE: 'staging',
      PLANFILE: planFile,
    };
    await runOnAtlantis(atlantis, plan.steps, given, ['-var', `note=${note}`]);
    await runOnAtlantis(atlantis, apply.steps, given, []);
  }

  await outlast(eks, [
    [github, runOnGithub(github, read('AWS', values).jobs.apply, release.url)],
    [gitlab, planAndApplyOnGitlab()],
    [atlantis, planAndApplyOnAtlantis()],
  ]);

  const created = eks
    .requests()
    .filter(({ verb, resource }) => verb === 'create' && resource === 'configmaps');
  expect(Object.fromEntries(created.map(({ name, user }) => [name, user]))).toEqual({
    github: role.arn,
    gitlab: role.arn,
    atlantis: eks.user.arn,
  });
  expect(eks.refusals()).toEqual([]);
  expect(JSON.parse(gitlab.project.read('tfauth.json')).exitCode).toBe(0);
  expect(await dataOf(eks, 'atlantis')).toEqual({ workspace: 'staging', size: 'small', note });
  expect(existsSync(planFile)).toBe(false);
});

test.for(repeats('GKE'))('the recipe for GitHub outlasts a %s token', async (_, { lab, skip }) => {
  const { release, pipeline, checkOut, read } = await setUp(lab, skip);
  const gke = await startGke(lab);
  const { email } = gke.google.serviceAccount('deploy', [federatedName(pipeline.subject)]);
  gke.google.pipelines.push(pipeline);
  await gke.grant(email);
  const env = { ...gke.env, GOOGLE_CREDENTIALS: undefined };
  const job = await checkOut('github', GKE, { env, programs: ['google'], without: [] });
  const { jobs } = read('Google', {
    'projects/1234/locations/global/workloadIdentityPools/POOL/providers/PROVIDER': AUDIENCE.replace(
      '//iam.googleapis.com/',
      '',
    ),
    'deploy@PROJECT.iam.gserviceaccount.com': email,
  });

  await outlast(gke, [[job, runOnGithub(job, jobs.apply, release.url)]]);

  expect([gke.identities(), gke.refusals()]).toEqual([[email], []]);
});

test.for(repeats('AKS'))(
  'the recipes for GitHub and Azure DevOps outlast an %s token',
  async (_, { lab, skip }) => {
    const { release, pipeline, checkOut, read } = await setUp(lab, skip);
    const aks = await startAks(lab);
    const { azure, application } = aks;
    application.pipeline = pipeline;
    const noIds = { ARM_TENANT_ID: undefined, ARM_SUBSCRIPTION_ID: undefined };
    const options = {
      env: { ...aks.env, ...noIds, TF_VAR_token: azure.token(application).token },
      programs: ['azurerm'],
    };
    const github = await checkOut('github', AKS, { ...options, without: [] });
    const devOps = await checkOut('devops', AKS, options);
    const values = {
      TENANT_GUID: azure.tenantId,
      SUBSCRIPTION_GUID: azure.subscriptionId,
      CLIENT_GUID: application.clientId,
    };
    const connection = {
      AZURESUBSCRIPTION_TENANT_ID: azure.tenantId,
      AZURESUBSCRIPTION_CLIENT_ID: application.clientId,
    };

    await outlast(aks, [
      [github, runOnGithub(github, read('Azure', values).jobs.apply, release.url)],
      [devOps, runOnDevOps(devOps, read('Azure DevOps', values), connection)],
    ]);

    expect([aks.identities(), aks.refusals()]).toEqual([[application.objectId], []]);
    for (const name of ['github', 'devops'])
      expect(await dataOf(aks, name)).toMatchObject({ workspace: 'default' });
  },
);
