// Looks for any sign that a Helm release belongs to something other than this configuration.
import * as z from 'zod/mini';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { recordAmong } from '../../diagnosis/evidence/cluster-record.ts';
import { type ReleaseNames, storedNames } from '../../diagnosis/evidence/releases.ts';
import { isSameHost } from '../../kubernetes/api.ts';
import type { WholeRecord } from '../../kubernetes/helm-record.ts';
import { flagsNamed, withoutFlags } from '../../terraform/command-line/arguments.ts';
import type { QueryContext } from '../../terraform/query/context.ts';
import { readState, type StateObject, stateCommand } from '../../terraform/state/index.ts';
import type { Claim, OtherUnit } from './repair.ts';

/** The objects of other states, by what to call each state. Undefined stands for one that cannot be read. */
export type OtherStates = ReadonlyMap<string, readonly StateObject[] | undefined>;

/** The `helm` program is no owner: people use it by hand on releases that Terraform manages. */
const OWN_MANAGER = /^(?:helm(?:\.exe)?$|terraform-provider-helm|tfauth$)/i;
const OWNER_LABEL = /fluxcd\.io|argoproj\.io|cattle\.io|crossplane\.io|managed-by$/;
/** Flux adds this label to every object that it installs. */
const FLUX_LABEL = /^\s+helm\.toolkit\.fluxcd\.io\/name:/m;

const installed = z.object({ first_deployed: z.number() });
/** helm provider 2 keeps a list of one. */
const attributesSchema = z.object({ metadata: z.union([installed, z.array(installed)]) });

export function ownerInCluster({ object: { metadata }, release }: WholeRecord): string | undefined {
  const [reference] = metadata.ownerReferences ?? [];
  if (reference) return `${reference.kind} ${reference.name} owns its record`;
  const manager = metadata.managedFields?.find(({ manager }) => manager && !OWN_MANAGER.test(manager));
  if (manager) return `${manager.manager} has written its record`;
  const label = Object.entries(metadata.labels).find(
    ([name, value]) => OWNER_LABEL.test(name) && !/^(?:helm|terraform|opentofu)$/i.test(value),
  );
  if (label) return `its record has the label ${label.join('=')}`;
  return FLUX_LABEL.test(release.manifest ?? '') ? "its objects have Flux's labels" : undefined;
}

/**
 * Whether a stored release is the one in the cluster, or undefined if nothing tells. A state does not show its cluster,
 * so this goes by the time of installation.
 */
export function isSameInstall({ attributes }: StateObject, { release }: WholeRecord): boolean | undefined {
  const firstDeployed = Math.floor(Date.parse(release.info.first_deployed ?? '') / 1000);
  const [stored] = [attributesSchema.safeParse(attributes).data?.metadata ?? []].flat();
  return !stored || Number.isNaN(firstDeployed) ? undefined : stored.first_deployed === firstDeployed;
}

/** With `isOurs`, this state has the release, so only proof of a second owner counts, and not a doubt. */
export function ownerInStates(
  { name, namespace }: ReleaseNames,
  record: WholeRecord,
  states: OtherStates,
  isOurs = false,
): string | undefined {
  const mayBeSame = (object: StateObject) => {
    const names = object.mode === 'managed' && object.type === 'helm_release' && storedNames(object);
    if (!names || names.name !== name || names.namespace !== namespace) return false;
    return isSameInstall(object, record) ?? !isOurs;
  };
  for (const [label, objects] of states) {
    if (!objects && !isOurs) return `${label} may have it, and cannot be read`;
    const owner = objects?.find(mayBeSame);
    if (owner) return `${label} has it, as ${owner.address}`;
  }
  return undefined;
}

/**
 * Every workspace has this configuration, so a release that is in no state may be left from a killed run in any of them.
 * That is ruled out for one that has a release of its own at this address, or whose clusters are others.
 */
export function ownerInWorkspaces(
  { address, host }: { address: string; host: string | undefined },
  own: readonly StateObject[],
  workspaces: OtherStates | undefined,
): string | undefined {
  if (!workspaces) return 'another workspace may have it, and they cannot be listed';
  const hasCluster = (objects: readonly StateObject[], at: string | undefined) =>
    objects.some((object) => recordAmong([object], at));
  // Behind a tunnel, the host is in no record, not even in one of the same cluster.
  const isRecorded = host !== undefined && hasCluster(own, host);
  for (const [name, objects = []] of workspaces) {
    // The default workspace exists whether or not anybody uses it.
    if (name === 'default' && objects.length === 0) continue;
    const hasOwnRelease = objects.some((object) => object.address === address);
    const isElsewhere = isRecorded && hasCluster(objects, undefined) && !hasCluster(objects, host);
    if (!hasOwnRelease && !isElsewhere)
      return `an interrupted run in workspace ${name} may have installed it`;
  }
  return undefined;
}

/** Two units may reach one cluster by different hosts, so the time of installation counts too. */
export function ownerInUnits(
  own: Claim,
  units: ReadonlyMap<string, OtherUnit | undefined>,
  isOurs = false,
): string | undefined {
  for (const [path, unit] of units) {
    for (const { host, release, installedAt } of unit?.claims ?? []) {
      const isHere =
        (host !== undefined && isSameHost(host, own.host)) ||
        (installedAt !== undefined && installedAt === own.installedAt);
      if (isHere && release === own.release) return `unit ${path} configures it too`;
      if (isHere && release === undefined && !isOurs)
        return `unit ${path} may configure it, and its releases cannot be listed`;
    }
  }
  return undefined;
}

/** The names of the backend's other workspaces, or undefined if they cannot be listed. */
export async function otherWorkspaces({
  tool,
  invocation,
  env,
}: QueryContext): Promise<string[] | undefined> {
  const list = { ...invocation, command: 'workspace list', flags: [], operands: [] };
  const variables = flagsNamed(invocation, 'var', 'var-file');
  const { exitCode, stdout, stderr } = await stateCommand(tool, list, variables, {
    env,
    timeout: BACKEND_TIMEOUT,
  });
  if (exitCode !== 0 && !/workspaces not supported/.test(stderr)) return undefined;
  return [...stdout.matchAll(/^ {2}(\S+)\r?$/gm)].map(([, name = '']) => name);
}

/**
 * In the wrong workspace, every release looks as if it were missing from the state. Gives the states by workspace, or
 * undefined if those cannot be listed.
 */
export async function statesOfOtherWorkspaces(context: QueryContext): Promise<OtherStates | undefined> {
  const { tool, invocation, folder, env } = context;
  const names = await otherWorkspaces(context);
  if (!names) return undefined;
  const states = new Map<string, StateObject[] | undefined>();
  for (const name of names) {
    const options = { timeout: BACKEND_TIMEOUT, env: { ...env, TF_WORKSPACE: name } };
    const objects = await readState(tool, withoutFlags(invocation, 'state'), folder, options);
    states.set(name, objects);
  }
  return states;
}
