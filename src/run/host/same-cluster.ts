// Decides whether the cluster that a plan has yet to read is the one that the state describes.
import { messageOf } from '../../base/errors.ts';
import { isRecord } from '../../base/json.ts';
import { CLOUD_TIMEOUT, withTimeout } from '../../base/timeout.ts';
import type { Cloud, ClusterDescription } from '../../clouds/cloud.ts';
import { clientOf } from '../../clouds/registry.ts';
import { argumentsOf } from '../../diagnosis/evidence/cloud-target.ts';
import { recordAmong } from '../../diagnosis/evidence/cluster-record.ts';
import type { EvidenceContext } from '../../diagnosis/evidence/context.ts';
import { providerOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import type { ResourceChange } from '../../terraform/plan/json.ts';
import type { StateObject } from '../../terraform/state/index.ts';
import { textIn } from './clusters.ts';

/** The arguments that say which cluster is meant. What one of them leaves open, the cloud's provider decides. */
const NAMING = ['name', 'region', 'location', 'resource_group_name', 'project'];

/** A cluster whose host a plan does not know. */
export interface DeferredCluster {
  readonly origin: ResourceOrigin;
  readonly cloud: Cloud;
  readonly planned: ResourceChange;
  readonly stored: StateObject;
}

/** Compares the arguments that are written in the cluster's block with the state's. */
export function whyAnotherCluster({ origin, planned, stored }: DeferredCluster): string | undefined {
  for (const name of NAMING.filter((each) => origin.block.body.names.includes(each))) {
    const { after, after_unknown: unknown } = planned.change;
    if (isRecord(unknown) && unknown[name] === true)
      return `the ${name} of ${planned.address} is not known until apply`;
    const [now, before] = [textIn(after, name), textIn(stored.attributes, name)];
    if (now !== undefined && before !== undefined && now.toLowerCase() !== before.toLowerCase())
      return `${planned.address} now has the ${name} ${now}, and the state's cluster has ${before}`;
  }
  return undefined;
}

/**
 * Asks the cloud as the cluster's own provider would today. No two clusters have one host and CA, so the same answer
 * also shows that the provider is still in the state's account and region.
 */
export async function whyCloudDisagrees(
  { origin, cloud, planned, stored }: DeferredCluster,
  { query, stopped }: EvidenceContext,
): Promise<string | undefined> {
  const { configuration, env, folder } = query.context;
  const values = await argumentsOf(providerOf(origin.block, origin.module, configuration), cloud, query);
  if (!values) return `tfauth cannot evaluate the provider of ${planned.address}`;
  const given = (name: string) => textIn(planned.change.after, name);
  const [name, project] = [given('name'), given('project')];
  const location = given('resource_group_name') ?? given('region') ?? given('location');
  const identity = { arguments: { ...values, ...(project && { project }) }, env, cwd: folder };
  try {
    const description = await withTimeout(CLOUD_TIMEOUT, stopped, async (signal) =>
      (await clientOf(cloud)).describe({ identity, cluster: { name, location }, signal }),
    );
    if (!description) return `the provider's account and region have no cluster named ${name}`;
    const part = changedPart(description, stored);
    return part && `the cloud reports another ${part} for ${name} than the state holds`;
  } catch (error) {
    return `the cloud did not confirm it (${messageOf(error)})`;
  }
}

/** Each cloud keeps the host and the CA in attributes of its own, and always the CA in base64. */
export function changedPart({ host, ca, id }: ClusterDescription, stored: StateObject) {
  const { attributes } = stored;
  if (!host || !recordAmong([stored], host)) return 'host';
  const arn = textIn(attributes, 'arn');
  if (arn && id && arn !== id) return 'account or region';
  // GKE's DNS endpoint has a certificate from a public CA, and a name that no other cluster ever gets.
  if (!ca && host.endsWith('.gke.goog')) return undefined;
  const isSame = (text: string) => Buffer.from(text, 'base64').toString().trim() === ca?.trim();
  return ca && textsIn(attributes).some(isSame) ? undefined : 'CA';
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
