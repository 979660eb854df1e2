import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/json.ts';
import { cloudOf } from '../../clouds/registry.ts';
import { resourceAt } from '../../diagnosis/evidence/owners.ts';
import { type Configuration, callersOf } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import { addressOf, type Reading, readingsOf } from '../../terraform/config/trace.ts';
import {
  type Body,
  type Expression,
  expressionsIn,
  UnreadableConfiguration,
} from '../../terraform/hcl/syntax.ts';
import type { PlanJson, ResourceChange } from '../../terraform/plan/json.ts';
import { type StateObject, withoutKeys, withoutType } from '../../terraform/state/index.ts';

export interface Comparison {
  readonly configuration: Configuration;
  readonly approved: PlanJson;
  readonly remaining: readonly ResourceChange[];
  /** What each plan had read when it was made. */
  readonly before: readonly StateObject[];
  readonly now: readonly StateObject[];
}

interface Use {
  readonly user: string;
  readonly expressions: readonly Expression[];
  readonly module: Module;
  /** Whether an attribute of this name counts. */
  isCompared(name: string): boolean;
}

/** Credentials are meant to change, and do not decide which cluster a change goes to. */
const CREDENTIAL = /token|secret|password|credentials|client_certificate|_key$|expir/i;
const isSetting = (name: string) => !CREDENTIAL.test(name);

/** Compares what providers and provisioners read in two plans, since a plan's changes show neither. */
export function changedUnlistedValues({
  configuration,
  approved,
  remaining,
  before,
  now,
}: Comparison): string[] {
  // The approved plan left the values of these objects unknown, so they may differ.
  const open = new Set(
    (approved.resource_changes ?? [])
      .filter(
        ({ mode, change }) =>
          change.actions.join() === 'read' || (mode === 'managed' && change.actions.join() !== 'no-op'),
      )
      .map(({ address }) => address),
  );
  const current = new Map(now.map(({ address, attributes }) => [address, attributes]));
  const known = before.filter(({ address }) => current.has(address) && !open.has(address));
  const differs = ({ origin, path }: Reading, use: Use) =>
    known
      .filter(({ address }) => withoutKeys(address) === addressOf(origin))
      .some(
        ({ address, attributes }) =>
          !isDeepStrictEqual(valueAt(attributes, path, use), valueAt(current.get(address), path, use)),
      );
  const created = remaining.filter(({ change }) => change.actions.includes('create'));
  const uses = [
    ...providerUses(configuration),
    // Only creations count, because a provisioner that runs on destroy can refer only to its own resource.
    ...[...new Set(created.map(({ address }) => withoutKeys(address)))].flatMap((address) =>
      provisionerUses(address, configuration),
    ),
  ];
  const lines = uses.flatMap((use) =>
    readingsOf(use.expressions, use.module, configuration)
      .filter((reading) => differs(reading, use))
      .map(({ origin, path }) => `${use.user}: another value for ${[addressOf(origin), ...path].join('.')}`),
  );
  return [...new Set(lines)];
}

function providerUses({ modules }: Configuration): Use[] {
  return modules.flatMap((module) =>
    module.providers.map(({ key, body }) => ({
      user: `provider ${key}`,
      expressions: expressionsIn(body, isSetting).flatMap(withoutCredentials),
      module,
      isCompared: isSetting,
    })),
  );
}

function provisionerUses(address: string, configuration: Configuration): Use[] {
  const found = resourceAt(address, configuration);
  if (!found) throw new UnreadableConfiguration(`cannot read the block of ${address}`);
  const { body } = found.block;
  if (!body.names.includes('provisioner')) return [];
  const use = (expressions: readonly Expression[], module: Module): Use => ({
    user: `a provisioner of ${address}`,
    expressions,
    module,
    isCompared: () => true,
  });
  const own = [
    ...body.blocks('provisioner').flatMap((block) => expressionsIn(block.body)),
    ...body.blocks('connection').flatMap((block) => expressionsIn(block.body, isSetting)),
  ];
  // `each.value` may be the resource's, or that of any module around it.
  return [
    use([...own, ...forEachOf(body)], found.module),
    ...callersOf(found.module, configuration).map(({ call, module }) => use(forEachOf(call.body), module)),
  ];
}

function forEachOf(body: Body): Expression[] {
  return [body.attribute('for_each') ?? []].flat();
}

function withoutCredentials(expression: Expression): Expression[] {
  if (expression.kind !== 'object' || expression.entries.some(([key]) => key === undefined))
    return [expression];
  return expression.entries.flatMap(([key = '', value]) => (isSetting(key) ? withoutCredentials(value) : []));
}

/** A path has no indexes, so it stops at a map and takes every item of a list. Cloud tokens are left out. */
function valueAt(value: unknown, path: readonly string[], use: Use): unknown {
  if (typeof value === 'string') return cloudOf(value) ? undefined : value;
  if (Array.isArray(value)) return value.map((item) => valueAt(item, path, use));
  if (!isRecord(value)) return value;
  const [name, ...rest] = path;
  if (name !== undefined && Object.hasOwn(value, name)) return valueAt(value[name], rest, use);
  const bare = withoutType(value);
  if (name !== undefined && bare !== value) return valueAt(bare, path, use);
  const entries = Object.entries(value).filter(([key]) => use.isCompared(key));
  return Object.fromEntries(entries.map(([key, item]) => [key, valueAt(item, [], use)]));
}
