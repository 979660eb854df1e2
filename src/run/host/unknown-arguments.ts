// Finds the arguments of a provider block that a plan leaves unknown.
import { isRecord } from '../../base/json.ts';
import type { KubernetesBlock } from '../../live/providers/blocks.ts';
import { connectionOf } from '../../live/providers/connection.ts';
import { CONNECTION_ARGUMENTS } from '../../live/providers/dialects.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import { isResource, type ResourceOrigin, readingsOf, upstreamOf } from '../../terraform/config/trace.ts';
import { type Expression, expressionsIn } from '../../terraform/hcl/syntax.ts';
import type { ResourceChange } from '../../terraform/plan/json.ts';
import { instancesOf } from './clusters.ts';

export interface Argument {
  /** As in the block, or `exec.args` for one in an exec block. */
  readonly name: string;
  readonly expression: Expression;
}

/** The arguments with which the block reaches its cluster. */
export function connectionArguments(block: KubernetesBlock): Argument[] {
  if (!block.dialect) return [];
  const { get, exec } = connectionOf(block, block.dialect);
  return [
    ...[...CONNECTION_ARGUMENTS, 'exec'].map((name) => ({ name, expression: get(name) })),
    ...exec.flatMap(({ body }) =>
      body.names.map((name) => ({ name: `exec.${name}`, expression: body.attribute(name) })),
    ),
  ].flatMap(({ name, expression }) => (expression ? { name, expression } : []));
}

/** A configuration, and what a plan would do to the part of it that hosts come from. */
export interface Planned {
  readonly configuration: Configuration;
  readonly changes: readonly ResourceChange[];
}

/** The resources and data sources for whose sake the expressions are unknown at plan. */
export function awaitedBy(
  expressions: readonly Expression[],
  module: Module,
  planned: Planned,
): ResourceOrigin[] {
  const readings = readingsOf(expressions, module, planned.configuration);
  const awaited = readings.filter(({ origin, path: [attribute] }) => {
    if (origin.mode === 'ephemeral') return mayStayClosed(origin, planned);
    return instancesOf(origin, planned.changes).some(({ change: { after_unknown: unknown } }) =>
      hasUnknown(attribute !== undefined && isRecord(unknown) ? unknown[attribute] : unknown),
    );
  });
  return [...new Set(awaited.map(({ origin }) => origin))];
}

/** A plan lists no ephemeral resource. It may leave one unopened that depends on a change. */
function mayStayClosed({ block, module }: ResourceOrigin, { configuration, changes }: Planned): boolean {
  return upstreamOf(expressionsIn(block.body), module, configuration)
    .filter(isResource)
    .some((origin) => instancesOf(origin, changes).some(({ change }) => change.actions.join() !== 'no-op'));
}

function hasUnknown(marks: unknown): boolean {
  return typeof marks === 'object' && marks !== null ? Object.values(marks).some(hasUnknown) : marks === true;
}
