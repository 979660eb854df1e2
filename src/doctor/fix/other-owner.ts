// Looks for any sign that a Helm release belongs to something other than this configuration.
import * as z from 'zod/mini';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { type ReleaseNames, storedNames } from '../../diagnosis/evidence/releases.ts';
import type { WholeRecord } from '../../kubernetes/helm-record.ts';
import { flagsNamed, withoutFlags } from '../../terraform/command-line/arguments.ts';
import type { QueryContext } from '../../terraform/query/context.ts';
import { readState, type StateObject, stateCommand } from '../../terraform/state/index.ts';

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

/** Another state does not show its cluster, so only another time of installation tells its release from this one. */
export function ownerInStates(
  { name, namespace }: ReleaseNames,
  { release }: WholeRecord,
  states: OtherStates,
): string | undefined {
  const firstDeployed = Math.floor(Date.parse(release.info.first_deployed ?? '') / 1000);
  const mayBeSame = (object: StateObject) => {
    const names = object.mode === 'managed' && object.type === 'helm_release' && storedNames(object);
    if (!names || names.name !== name || names.namespace !== namespace) return false;
    const [stored] = [attributesSchema.safeParse(object.attributes).data?.metadata ?? []].flat();
    return !stored || Number.isNaN(firstDeployed) || stored.first_deployed === firstDeployed;
  };
  for (const [label, objects] of states) {
    if (!objects) return `${label} may have it, and cannot be read`;
    const owner = objects.find(mayBeSame);
    if (owner) return `${label} has it, as ${owner.address}`;
  }
  return undefined;
}

/** In the wrong workspace, every release looks as if it were missing from the state. */
export async function otherWorkspaces({ tool, invocation, folder, env }: QueryContext): Promise<OtherStates> {
  const options = { env, timeout: BACKEND_TIMEOUT };
  const list = { ...invocation, command: 'workspace list', flags: [], operands: [] };
  const { exitCode, stdout, stderr } = await stateCommand(
    tool,
    list,
    flagsNamed(invocation, 'var', 'var-file'),
    options,
  );
  const states = new Map<string, StateObject[] | undefined>();
  if (exitCode !== 0 && !/workspaces not supported/.test(stderr)) states.set('another workspace', undefined);
  for (const [, name] of stdout.matchAll(/^ {2}(\S+)\r?$/gm)) {
    const inWorkspace = { ...options, env: { ...env, TF_WORKSPACE: name } };
    const objects = await readState(tool, withoutFlags(invocation, 'state'), folder, inWorkspace);
    states.set(`the state of workspace ${name}`, objects);
  }
  return states;
}
