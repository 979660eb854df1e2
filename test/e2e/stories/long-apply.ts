import { expect } from 'vitest';
import { ONLY_RENEWED } from '../closing-lines.ts';
import { configMaps, ONE_PASS } from './common.ts';

const KINDS = ['helm', 'kubectl', 'manifest', 'resource'];
const TYPES = ['helm_release', 'kubectl_manifest', 'kubernetes_config_map_v1', 'kubernetes_manifest'];

/** The ConfigMaps of the fixture's modules, one for each kind of resource. */
export const workloads = (...modules) => modules.flatMap((name) => KINDS.map((kind) => `${name}-${kind}`));

/** fixtures/long-apply on a cluster of its own. */
export async function longApply(lab, toolset = 'current', files = {}) {
  const eks = await lab.eks();
  const fixture = { '.': 'long-apply', chart: 'charts/web' };
  const project = await lab.project({ toolset, fixture, files, env: eks.env });
  // helm 2 takes a block where helm 3 takes an attribute.
  if (toolset === 'older')
    project.write('providers.tf', project.read('providers.tf').replace('kubernetes = {', 'kubernetes {'));
  return { eks, project };
}

/** Runs tfauth past its token's death, and expects one pass with no refused request, which ends by saying so. */
export async function expectOnePass({ eks, project }, command, tfauth = 'tfauth') {
  const result = await project.outlast(project.run(`${tfauth} ${ONE_PASS} ${command} -auto-approve`), eks);
  expect(result.exitCode).toBe(0);
  expect(result.stderr).toMatch(ONLY_RENEWED);
  expect(eks.refusals()).toEqual([]);
  expect(eks.identities()).toEqual([eks.user.arn]);
  expect(await configMaps(eks)).toEqual(command === 'apply' ? workloads('after', 'before') : []);
}

/** The control: each kind of resource fails once the token has died. */
export async function expectPlainFailure({ eks, project }, command) {
  const { exitCode, output } = await project.outlast(project.terraform(`${command} -auto-approve`), eks);
  expect(exitCode).toBe(1);
  expect(await configMaps(eks)).toEqual(workloads('before'));
  expect(new Set(eks.reviews.flatMap(({ refused }) => refused ?? []))).toEqual(new Set(['expired']));
  if (command === 'apply')
    for (const type of TYPES) expect(output).toContain(`with module.after.${type}.this`);
}
