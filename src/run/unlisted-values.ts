import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../base/json.ts';
import { cloudOf } from '../clouds/registry.ts';
import type { Configuration } from '../terraform/configuration.ts';
import { type Body, type Expression, expressionsIn } from '../terraform/hcl/syntax.ts';
import type { Module } from '../terraform/module.ts';
import type { PlanJson, ResourceChange } from '../terraform/plan-json.ts';
import { type StateObject, withoutKeys } from '../terraform/state.ts';
import { addressOf, type Reading, readingsOf } from '../terraform/trace.ts';
import { resourceAt } from './owners.ts';

export interface Comparison {
  readonly configuration: Configuration;
  readonly approved: PlanJson;
  readonly remaining: readonly ResourceChange[];
  /** What each plan had read when it was made. */
  readonly before: readonly StateObject[];
  readonly now: readonly StateObject[];
}

/** These are meant to change, and say nothing of where a change goes or what it does. */
const CREDENTIAL = /token|secret|password|credentials|client_certificate|_key$/i;

/** A plan's changes show neither the cluster that they go to nor a provisioner's command. */
export function changedUnlistedValues({
  configuration,
  approved,
  remaining,
  before,
  now,
}: Comparison): string[] {
  // The approved plan did not know these either.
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
  const differs = ({ origin, path }: Reading) =>
    known
      .filter(({ address }) => withoutKeys(address) === addressOf(origin))
      .some(
        ({ address, attributes }) =>
          !isDeepStrictEqual(valueAt(attributes, path), valueAt(current.get(address), path)),
      );
  const lines = unlistedUses(configuration, remaining).flatMap(({ user, expressions, module }) =>
    readingsOf(expressions, module, configuration)
      .filter(differs)
      .map(({ origin, path }) => `${user}: another value for ${[addressOf(origin), ...path].join('.')}`),
  );
  return [...new Set(lines)];
}

interface Use {
  readonly user: string;
  readonly expressions: readonly Expression[];
  readonly module: Module;
}

function unlistedUses(configuration: Configuration, remaining: readonly ResourceChange[]): Use[] {
  const providers = configuration.modules.flatMap((module) =>
    module.providers.map(({ key, body }) => ({
      user: `provider ${key}`,
      expressions: settingsIn(body),
      module,
    })),
  );
  const provisioners = [...new Set(remaining.map(({ address }) => withoutKeys(address)))].flatMap(
    (address) => {
      const found = resourceAt(address, configuration);
      if (!found?.block.body.names.includes('provisioner')) return [];
      const { body } = found.block;
      const expressions = [...body.blocks('provisioner'), ...body.blocks('connection')]
        .flatMap((block) => settingsIn(block.body))
        .concat(body.attribute('for_each') ?? []);
      return [{ user: `a provisioner of ${address}`, expressions, module: found.module }];
    },
  );
  return [...providers, ...provisioners];
}

function settingsIn(body: Body): Expression[] {
  return expressionsIn(body, (name) => !CREDENTIAL.test(name)).flatMap(withoutCredentials);
}

function withoutCredentials(expression: Expression): Expression[] {
  if (expression.kind !== 'object' || expression.entries.some(([key]) => key === undefined))
    return [expression];
  return expression.entries.flatMap(([key = '', value]) =>
    CREDENTIAL.test(key) ? [] : withoutCredentials(value),
  );
}

/** A path has no indexes, so it stops at a map and takes every item of a list. Cloud tokens are left out. */
function valueAt(value: unknown, path: readonly string[]): unknown {
  if (typeof value === 'string') return cloudOf(value) ? undefined : value;
  if (Array.isArray(value)) return value.map((item) => valueAt(item, path));
  if (!isRecord(value)) return value;
  // State wraps a value of any type, such as a remote state's outputs.
  if (Object.keys(value).sort().join() === 'type,value' && !['type', 'value'].includes(path[0] ?? 'value'))
    return valueAt(value.value, path);
  const [name, ...rest] = path;
  if (name !== undefined && Object.hasOwn(value, name)) return valueAt(value[name], rest);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, valueAt(item, [])]));
}
