import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import type { Aws } from '../../lab/aws/index.ts';
import type { Lab, Project } from '../../lab/index.ts';
import { type Pipeline, startPipeline } from '../../lab/pipeline.ts';

export const LIFETIME_MS = 6000;

/** A GitHub job in which configure-aws-credentials has run. Its sessions and assertions end when the test says. */
export async function githubJob(lab: Lab, aws: Aws) {
  const pipeline = await startPipeline({ lifetimeMs: LIFETIME_MS, endsWhenTold: true });
  lab.defer(pipeline.close);
  const role = aws.addRole('deploy', { federation: pipeline, statedLifetimeMs: LIFETIME_MS });
  const keys = aws.startSession(role, { name: 'nightly' });
  // The provider's web identity does not read AWS_ENDPOINT_URL.
  const env = {
    ...aws.env,
    AWS_ENDPOINT_URL_STS: aws.url,
    ...keys.env,
    ...pipeline.github,
    GITHUB_ACTIONS: 'true',
  };
  return { pipeline, role, keys, env };
}

/** Nothing that the job was given shows in the text, and no private file is left. */
export function expectNoTrace(text: string, project: Project, pipeline: Pipeline, aws?: Aws): void {
  const keys = [...(aws?.identities.values() ?? [])].flatMap(({ env }) => Object.values(env));
  const signatures = pipeline.issued.map(({ assertion }) => assertion.split('.')[2] ?? '');
  expect([pipeline.requestToken, ...signatures, ...keys].filter((secret) => text.includes(secret))).toEqual(
    [],
  );
  expect(readdirSync(project.tmp).filter((name) => name.startsWith('tfauth-'))).toEqual([]);
}

/** A configuration that reads one ConfigMap with this token. */
export function reader(token: string, name = 'any'): string {
  return `variable "host" {}
    variable "cluster_ca" {}

    provider "kubernetes" {
      host                   = var.host
      cluster_ca_certificate = var.cluster_ca
      token                  = ${token}
    }

    data "kubernetes_config_map_v1" "any" {
      metadata {
        name = "${name}"
      }
    }`;
}
