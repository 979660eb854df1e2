import type { Module } from '../../terraform/config/module.ts';
import { type Entries, object, pick } from '../../terraform/hcl/build.ts';
import { formatHcl } from '../../terraform/hcl/format.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Body, NestedBlock } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
import type { Connection } from '../providers/connection.ts';
import type { OverrideConditions } from './conditions.ts';
import { execArguments } from './exec-block.ts';
import { OVERRIDE_MARKER } from './name.ts';

export interface ModuleOverride {
  readonly module: Module;
  readonly folder: string;
  readonly name: string;
  readonly text: string;
}

/** The override file for one module's blocks. */
export function overrideText(
  blocks: readonly { readonly block: KubernetesBlock; readonly lines: readonly string[] }[],
): string {
  const header = `${OVERRIDE_MARKER}\n# It exists while Terraform loads. If none is running, it is safe to delete.`;
  const providers = blocks.map(({ block, lines }) => blockText(block, lines));
  return `${header}\n\n${formatHcl([...requirements(blocks.map(({ block }) => block)), ...providers].join('\n\n'))}\n`;
}

/** An override that gives each block the arguments and nested blocks of `body`, and no plugin. */
export function argumentsText(
  blocks: readonly { readonly block: KubernetesBlock; readonly body: Body }[],
): string {
  return overrideText(blocks.map(({ block, body }) => ({ block, lines: copied(body) })));
}

function blockText({ provider, module, constraint }: KubernetesBlock, lines: readonly string[]): string {
  const { name, alias, body } = provider;
  // Terraform takes an overridden block for an empty one unless it has a version, and in a child module it warns.
  const needsVersion = module.key !== '' && !body.names.includes('version');
  const head = assignments([
    ['alias', alias && quote(alias)],
    ['version', needsVersion && constraint ? quote(constraint) : undefined],
  ]);
  return braces(`provider ${quote(name)}`, [...head, ...lines]).join('\n');
}

/**
 * Declares the root's providers. Terraform takes an overridden block for empty, and warns if it is passed undeclared.
 */
function requirements(blocks: readonly KubernetesBlock[]): string[] {
  const undeclared = blocks.filter(
    ({ module, provider }) => module.key === '' && !module.requirement(provider.name),
  );
  const names = [...new Set(undeclared.map(({ provider }) => provider.name))];
  const entries = assignments(names.map((name) => [name, '{}']));
  return names.length > 0 ? [braces('terraform', braces('required_providers', entries)).join('\n')] : [];
}

/** The body of a block's override, with the plugin. */
export function pluginLines(conditions: OverrideConditions): string[] {
  const { connection, changes, declaresPlugin } = conditions;
  const { container } = connection;
  if (!container || 'body' in container)
    return inContainer(connection, [...namesOf(changes), 'exec'], blockSyntax(conditions));
  const theirs = connection.get('exec')?.text ?? 'null';
  const exec = pick(declaresPlugin, object(execArguments(conditions)), theirs);
  return changedLines(connection, [...changes, ['exec', exec]]);
}

/** The body of an override that only changes some of the connection's arguments. */
export function changedLines(connection: Connection, changes: Entries): string[] {
  const { container } = connection;
  if (!container || 'body' in container)
    return inContainer(connection, namesOf(changes), assignments(changes));
  return [`kubernetes = merge(${container.text}, {`, ...assignments(changes), '})'];
}

function inContainer({ container }: Connection, replaced: readonly string[], lines: string[]): string[] {
  if (!container || !('body' in container)) return lines;
  return nested('kubernetes', container, [...copied(container.body, replaced), ...lines]);
}

function namesOf(entries: Entries): string[] {
  return entries.map(([name]) => name);
}

function blockSyntax(conditions: OverrideConditions): string[] {
  const { declaresPlugin, connection, changes } = conditions;
  const plugin = assignments(execArguments(conditions));
  if (declaresPlugin === 'true') return [...assignments(changes), ...braces('exec', plugin)];
  // One exec block in an override replaces all of the user's.
  const theirs = connection.exec.flatMap(({ body, dynamic }) => {
    const forEach = pick(declaresPlugin, '[]', dynamic?.forEach.text ?? '[1]');
    return dynamicBlock('exec', forEach, dynamic?.iterator, copied(body));
  });
  const ours = dynamicBlock('exec', `${declaresPlugin} ? [1] : []`, undefined, plugin);
  return [...assignments(changes), ...ours, ...theirs];
}

function copied(body: Body, except: readonly string[] = []): string[] {
  return body.names
    .filter((name) => !except.includes(name))
    .flatMap((name) => {
      const attribute = body.attribute(name);
      if (attribute) return assignments([[name, attribute.text]]);
      return body.blocks(name).flatMap((block) => nested(name, block, copied(block.body)));
    });
}

function nested(name: string, { dynamic }: NestedBlock, lines: readonly string[]): string[] {
  return dynamic ? dynamicBlock(name, dynamic.forEach.text, dynamic.iterator, lines) : braces(name, lines);
}

function dynamicBlock(
  name: string,
  forEach: string,
  iterator: string | undefined,
  lines: readonly string[],
): string[] {
  const head = assignments([
    ['for_each', forEach],
    ['iterator', iterator === name ? undefined : iterator],
  ]);
  return braces(`dynamic ${quote(name)}`, [...head, ...braces('content', lines)]);
}

export function assignments(entries: Entries): string[] {
  return entries.flatMap(([name, value]) => (value === undefined ? [] : [`${name} = ${value}`]));
}

function braces(head: string, lines: readonly string[]): string[] {
  return [`${head} {`, ...lines, '}'];
}
