import { randomBytes } from 'node:crypto';
import * as z from 'zod/mini';
import { exactJson, parseExactJson } from '../../base/exact-json.ts';
import { unquote } from '../hcl/quote.ts';
import { instanceAddress } from './index.ts';

// These schemas keep every field that they do not name, so that a state is written back whole.
const instanceSchema = z.looseObject({
  index_key: z.optional(z.union([z.string(), z.number()])),
  deposed: z.optional(z.string()),
});
const resourceSchema = z.looseObject({
  module: z.optional(z.string()),
  mode: z.string(),
  type: z.string(),
  name: z.string(),
  instances: z.array(instanceSchema),
});
const stateSchema = z.looseObject({
  lineage: z.string(),
  serial: z.number(),
  resources: z.array(resourceSchema),
});

/** Some objects of a state, in the state's own format, with one instance to a resource. */
export const entriesSchema = z.object({ lineage: z.string(), resources: z.array(resourceSchema) });
export type Entries = z.output<typeof entriesSchema>;
export type Entry = Entries['resources'][number];

export interface Wanted {
  readonly address: string;
  readonly deposed: string | undefined;
  /** The address that the copy gets. */
  readonly to: string;
}

export function copyEntries(stateText: string, wanted: readonly Wanted[]): Entries | undefined {
  const state = stateSchema.safeParse(parseExactJson(stateText)).data;
  const resources = state?.resources.flatMap((resource) =>
    resource.instances.flatMap((instance) => {
      const address = instanceAddress(resource, instance.index_key);
      const { to } =
        wanted.find((each) => each.address === address && each.deposed === instance.deposed) ?? {};
      if (to === undefined) return [];
      const entry = { ...resource, instances: [instance] };
      return [to === address ? entry : movedTo(entry, to)];
    }),
  );
  return state && resources && { lineage: state.lineage, resources };
}

export function entryAddress(entry: Entry): string {
  return instanceAddress(entry, entry.instances[0]?.index_key);
}

/**
 * The next version of a state, with the entries added. Undefined if they came from another lineage.
 * An entry whose address another object has taken becomes deposed, as Terraform keeps what it has yet to delete.
 */
export function withEntries(stateText: string, { lineage, resources }: Entries): string | undefined {
  const state = stateSchema.safeParse(parseExactJson(stateText)).data;
  if (state?.lineage !== lineage) return undefined;
  for (const entry of resources) {
    const address = instanceAddress(entry, undefined);
    const resource = state.resources.find((each) => instanceAddress(each, undefined) === address);
    if (!resource) state.resources.push({ ...entry, instances: [...entry.instances] });
    for (const instance of resource ? entry.instances : []) {
      const isTaken = resource?.instances.some(
        ({ index_key: key, deposed }) => key === instance.index_key && deposed === instance.deposed,
      );
      resource?.instances.push(isTaken ? { ...instance, deposed: randomBytes(4).toString('hex') } : instance);
    }
  }
  return exactJson({ ...state, serial: state.serial + 1 });
}

/** The next version of a state, without these instances and their deposed objects. */
export function withoutInstances(stateText: string, addresses: readonly string[]): string | undefined {
  const state = stateSchema.safeParse(parseExactJson(stateText)).data;
  const resources = state?.resources.flatMap((resource) => {
    const instances = resource.instances.filter(
      ({ index_key: key }) => !addresses.includes(instanceAddress(resource, key)),
    );
    return instances.length > 0 || resource.instances.length === 0 ? [{ ...resource, instances }] : [];
  });
  return state && exactJson({ ...state, serial: state.serial + 1, resources });
}

function movedTo(entry: Entry, address: string): Entry {
  const [, module, name = entry.name, key] =
    /^(?:(.*)\.)?[^.[\]"]+\.([^.[\]"]+)(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?$/.exec(address) ?? [];
  const index = key?.startsWith('"') ? unquote(key) : key && Number(key);
  const instances = entry.instances.map((instance) => ({ ...instance, index_key: index }));
  return { ...entry, module, name, instances };
}
