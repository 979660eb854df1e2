import { randomBytes } from 'node:crypto';
import { afterAll } from 'vitest';
import { type Eks, type Lab, pool, succeed } from '../../lab/index.ts';
import { createLab } from '../../lab/lab.ts';
import type { ProjectOptions } from '../../lab/project/index.ts';
import type { Run } from '../../lab/project/run.ts';
import { startTunnel } from '../../lab/tunnel.ts';
import { configMaps } from '../config-maps.ts';

export const RELEASE = 'helm_release.web[0]';
export const STATE = 'terraform.tfstate';
export const WITH_TOKEN = 'host = var.host, cluster_ca_certificate = var.cluster_ca, token = var.token';

export const provider = (connection: string, more = '') =>
  `provider "helm" {\n  kubernetes = { ${connection} }\n  ${more}\n}\n`;

export type Stack = Awaited<ReturnType<typeof createStack>>;

/** One cluster for the tests of a file. Each has a release, an IAM user and a tunnel of its own. */
export function sharedCluster() {
  const shared = createLab(pool);
  let started: Promise<Eks> | undefined;
  afterAll(shared.close);
  return async (lab: Lab, options: ProjectOptions = {}) => {
    // Through the test's own lab first, which skips the test where the programs cannot be had.
    const project = await createProject(lab, options);
    started ??= shared.eks();
    return createStack(lab, await started, project);
  };
}

function createProject(lab: Lab, options: ProjectOptions) {
  return lab.project({
    fixture: { '.': 'guarded-release', chart: 'charts/web' },
    ...options,
    files: { 'provider.tf': provider(WITH_TOKEN), ...options.files },
  });
}

async function createStack(lab: Lab, eks: Eks, project: Awaited<ReturnType<typeof createProject>>) {
  const name = `web-${randomBytes(4).toString('hex')}`;
  const tunnel = await startTunnel(eks.host);
  lab.defer(tunnel.close);
  Object.assign(project.env, eks.env, {
    TF_VAR_host: tunnel.url,
    TF_VAR_token: eks.staticToken,
    TF_VAR_name: name,
  });
  for (const gate of ['nodes', 'access']) project.gate(gate).open();

  return {
    lab,
    eks,
    project,
    tunnel,
    name,
    install: () => succeed(project.terraform('apply -auto-approve')),
    isRunning: async (release = name) => (await configMaps(eks)).includes(release),
    /** The releases' own entries in a state file. */
    entries: (file = STATE) =>
      JSON.parse(project.read(file)).resources.filter(({ type }) => type === 'helm_release'),

    /** Starts a run, and does something while it waits at a gate. */
    async at(gateName: string, start: () => Run, event: () => unknown) {
      const gate = project.gate(gateName);
      gate.close();
      const run = start();
      await run.until(gate.isReached);
      await event();
      gate.open();
      return { ended: run };
    },
  };
}
