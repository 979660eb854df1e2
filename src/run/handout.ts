import { readFileSync } from 'node:fs';
import type { ClusterEntry } from '../base/cluster-entry.ts';
import type { Environment } from '../base/environment.ts';
import { messageOf, TfauthError } from '../base/errors.ts';
import { resolveUserPath } from '../base/paths.ts';
import { CLOUDS, clientOf } from '../clouds/registry.ts';
import { findKubernetesBlocks } from '../live/blocks.ts';
import { connectionOf } from '../live/connection.ts';
import { requestFor, type Target } from '../live/minter.ts';
import { type KubeconfigCluster, privateKubeconfig } from '../live/private-kubeconfig.ts';
import { constantValue } from '../terraform/hcl/syntax.ts';
import type { Run } from './context.ts';
import type { Subject } from './subject.ts';

/** Mints for the clusters in the settings file, and gives the variables that hand the tokens over. */
export async function handOutTokens(run: Run, subject: Subject): Promise<Environment> {
  const entries = run.settings.clusters;
  const [variables, clusters] = await Promise.all([
    Promise.all(entries.map((entry) => attempt(run, entry, () => tokenVariable(run, entry, subject)))),
    Promise.all(entries.map((entry) => attempt(run, entry, () => kubeconfigCluster(run, entry)))),
  ]);
  const env: Environment = Object.assign({}, ...variables);
  const listed = clusters.filter((cluster) => cluster !== undefined);
  if (listed.length === 0) return env;
  const path = run.scratch.write('kubeconfig', privateKubeconfig(listed));
  return { ...env, KUBECONFIG: path, ...(takesConfigPath(run, subject) && { KUBE_CONFIG_PATH: path }) };
}

/** The cluster may not exist yet, or the command may not need it, so a failure stops only a strict run. */
async function attempt<Result>(run: Run, entry: ClusterEntry, work: () => Promise<Result>) {
  try {
    return await work();
  } catch (error) {
    const message = `cannot log in to the cluster ${entry.name ?? entry.host ?? entry.cloud} of .tfauth.yaml: ${messageOf(error)}`;
    if (run.settings.strict) throw new TfauthError(message);
    run.reporter.warn(message);
    return undefined;
  }
}

async function tokenVariable(
  run: Run,
  entry: ClusterEntry,
  { plan, configuration }: Subject,
): Promise<Environment> {
  const { tokenEnv } = entry;
  if (!tokenEnv) return {};
  // A saved plan has its own variables, and OpenTofu rejects another value.
  if (plan && tokenEnv.startsWith('TF_VAR_')) {
    const ephemeral = configuration?.root
      .block('variable', tokenEnv.slice('TF_VAR_'.length))
      ?.body.attribute('ephemeral');
    if (!ephemeral || !constantValue(ephemeral)?.value) return {};
  }
  return { [tokenEnv]: (await run.keeper.minter.obtain(targetOf(run, entry), true)).token };
}

async function kubeconfigCluster(run: Run, entry: ClusterEntry): Promise<KubeconfigCluster | undefined> {
  if (!entry.kubeconfig) return undefined;
  const target = targetOf(run, entry);
  const written = entry.caFile && readFileSync(resolveUserPath(entry.caFile, run.folder, run.env), 'utf8');
  const [described] = await Promise.all([
    entry.host && written ? undefined : (await clientOf(target.cloud)).describe(requestFor(target)),
    run.keeper.minter.obtain(target, true),
  ]);
  const host = entry.host ?? described?.host;
  const ca = written ?? described?.ca;
  if (!host || !ca)
    throw new TfauthError('the cloud has no endpoint for it. Check its name, or add host and caFile.');
  return { name: entry.name ?? described?.name ?? host, host, ca, target };
}

function targetOf({ env, folder }: Run, entry: ClusterEntry): Target {
  const cloud = CLOUDS[entry.cloud];
  const pin = cloud.pin(entry);
  return { cloud, identity: { arguments: pin.arguments, env, cwd: folder }, cluster: pin.cluster };
}

/** A block whose own host is not known yet would fall back on the variable, and plan against the wrong cluster. */
function takesConfigPath({ env }: Run, { configuration }: Subject): boolean {
  const connections = (configuration ? findKubernetesBlocks(configuration) : []).flatMap((block) => {
    return block.dialect ? [connectionOf(block, block.dialect)] : [];
  });
  if (env.KUBE_CONFIG_PATH) return true;
  if (env.KUBE_HOST || env.KUBE_CONFIG_PATHS || connections.some(({ get }) => get('config_paths')))
    return false;
  return connections.length === 0 || connections.some(({ get }) => !get('host'));
}
