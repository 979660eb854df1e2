import type { Module } from '../../terraform/config/module.ts';
import { type Entries, object, pick } from '../../terraform/hcl/build.ts';
import { formatHcl } from '../../terraform/hcl/format.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Body, NestedBlock } from '../../terraform/hcl/syntax.ts';
import type { KubernetesBlock } from '../providers/blocks.ts';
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
  blocks: readonly (OverrideConditions & { readonly block: KubernetesBlock })[],
): string {
  return fileText(blocks, (conditions) => providerText(conditions.block, conditions));
}

/** An override that gives each block the arguments and nested blocks of `body`, and no plugin. */
export function argumentsText(
  blocks: readonly { readonly block: KubernetesBlock; readonly body: Body }[],
): string {
  return fileText(blocks, ({ block, body }) => blockText(block, copied(body)));
}

export function providerText(block: KubernetesBlock, conditions: OverrideConditions): string {
  return blockText(block, connectionLines(conditions));
}

function fileText<Item extends { readonly block: KubernetesBlock }>(
  items: readonly Item[],
  textOf: (item: Item) => string,
): string {
  const header = `${OVERRIDE_MARKER}\n# It exists while Terraform loads. If none is running, it is safe to delete.`;
  const parts = [...requirements(items.map(({ block }) => block)), ...items.map(textOf)];
  return `${header}\n\n${formatHcl(parts.join('\n\n'))}\n`;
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

function connectionLines(conditions: OverrideConditions): string[] {
  const { container } = conditions.connection;
  if (!container) return blockSyntax(conditions);
  if (!('body' in container)) return attributeSyntax(conditions, container.text);
  const kept = copied(container.body, [...conditions.changes.map(([name]) => name), 'exec']);
  return nested('kubernetes', container, [...kept, ...blockSyntax(conditions)]);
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

function attributeSyntax(conditions: OverrideConditions, original: string): string[] {
  const { declaresPlugin, connection, changes } = conditions;
  const exec = pick(
    declaresPlugin,
    object(execArguments(conditions)),
    connection.get('exec')?.text ?? 'null',
  );
  return [`kubernetes = merge(${original}, {`, ...assignments([...changes, ['exec', exec]]), '})'];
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

function assignments(entries: Entries): string[] {
  return entries.flatMap(([name, value]) => (value === undefined ? [] : [`${name} = ${value}`]));
}

function braces(head: string, lines: readonly string[]): string[] {
  return [`${head} {`, ...lines, '}'];
}
