import { expect } from 'vitest';
import { startAks } from '../../lab/azure/aks.ts';
import { startGke } from '../../lab/google/gke.ts';
import { SHORT_LIFETIME } from '../../lab/index.ts';
import { configMaps, linesOf } from '../config-maps.ts';
import { APPLY, block, CHART, HEAD } from '../override/blocks.ts';

/** With no retry, only a live credential can save a run that outlasts its token. */
export const ONE_PASS = `--token-lifetime ${SHORT_LIFETIME} --retries 0`;

const SCOPES = ['cloud-platform', 'userinfo.email'].map((it) => `https://www.googleapis.com/auth/${it}`);

/** For each cloud: a cluster, a login for it in `env`, the user that this is there, and a token of that user's. */
export const CLOUDS = {
  async eks(lab) {
    const cluster = await lab.eks();
    return { cluster, env: cluster.env, user: cluster.user.arn, token: await cluster.token() };
  },
  async gke(lab) {
    const cluster = await startGke(lab);
    const { directory } = cluster.google;
    const { token } = directory.issue(directory.accounts.get(cluster.account.email), SCOPES);
    return { cluster, env: cluster.env, user: cluster.account.email, token };
  },
  async aks(lab) {
    const cluster = await startAks(lab);
    const { azure, application } = cluster;
    const env = { ...cluster.env, ...azure.login.github(application) };
    return { cluster, env, user: application.objectId, token: azure.token(application).token };
  },
};

export const SLOW_STEP = `
resource "terraform_data" "slow_step" {
  provisioner "local-exec" { command = "gate" }
}
`;

/** A provider block for each `[kind, name, lines]`, whose one object waits for the slow step. */
export function blocksAfterSlowStep(toolset, shapes, more = ''): string {
  const waits = `depends_on = [terraform_data.slow_step${more}]\n}\n`;
  return shapes
    .map(([kind, name, lines]) => block(toolset, kind, name, lines).replace(/\}\n$/, waits))
    .join('');
}

/** HCL for a kubeconfig of the lab's cluster. */
export const kubeconfigWith = (token) => `yamlencode({
  apiVersion      = "v1"
  kind            = "Config"
  current-context = "main"
  contexts        = [{ name = "main", context = { cluster = "main", user = "main" } }]
  clusters        = [{ name = "main", cluster = { server = var.host, certificate-authority-data = base64encode(var.cluster_ca) } }]
  users           = [{ name = "main", user = { token = ${token} } }]
})`;

export function projectWith(lab, main, { files = {}, programs = [], ...options }) {
  return lab.project({
    fixture: CHART,
    files: { 'main.tf': HEAD + main, ...files },
    programs: ['local', ...programs],
    ...options,
  });
}

/** Runs plain Terraform and tfauth through one expiry. Plain Terraform must be refused every one of the objects. */
export async function applyBoth(cluster, [control, project], names, options = '') {
  const plain = control.terraform(APPLY);
  const guarded = project.tfauth(`${ONE_PASS} ${options} ${APPLY}`);
  await guarded.until(project.gate().isReached);
  const { exitCode, stderr } = await control.outlast(plain, cluster);
  expect(exitCode).toBe(1);
  expect(stderr.match(/Unauthorized|provide credentials/g)?.length).toBeGreaterThanOrEqual(names.length);
  expect(await configMaps(cluster)).toEqual([]);

  cluster.forgetRequests();
  project.gate().open();
  const result = await guarded;
  expect(result.exitCode).toBe(0);
  // On a slow machine the token's short life may be over before the run starts.
  expect(linesOf(result).filter((line) => !line.includes('expired token; minting as'))).toEqual([]);
  expect(await configMaps(cluster)).toEqual(names.toSorted());
  expect(cluster.refusals()).toEqual([]);
}
