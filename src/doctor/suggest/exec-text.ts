import { EXEC_API_VERSION } from '../../kubernetes/exec-credential.ts';
import type { Dialect } from '../../live/providers/dialects.ts';
import { formatHcl } from '../../terraform/hcl/format.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Plugin } from './plugin.ts';
import type { Value } from './values.ts';

/** The `exec` block or attribute, after the `other` lines. `when` is HCL for whether the block has a token at all. */
export function execText(
  plugin: Plugin,
  { nesting }: Dialect,
  when: string,
  other: readonly string[],
): string {
  const env = envText(plugin);
  const body = [
    `api_version = ${quote(EXEC_API_VERSION)}`,
    `command = ${quote(plugin.command)}`,
    `args = ${argsText(plugin)}`,
    ...(env ? [`env = ${env}`] : []),
  ];
  const isAlways = when === 'true';
  const asAttribute = isAlways ? ['exec = {', ...body, '}'] : [`exec = ${when} ? {`, ...body, '} : null'];
  const asBlock = isAlways
    ? ['exec {', ...body, '}']
    : ['dynamic "exec" {', `for_each = ${when} ? [1] : []`, 'content {', ...body, '}', '}'];
  return formatHcl([...other, ...(nesting === 'attribute' ? asAttribute : asBlock)].join('\n'));
}

const unlessBlank = ({ text }: Value, items: string, none: string) =>
  `can(coalesce(${text})) ? ${items} : ${none}`;

function argsText({ args }: Plugin): string {
  const [always, optional]: [string[], string[]] = [[], []];
  for (const each of args) {
    const [word, value] = typeof each === 'string' ? [each] : each;
    const items = value ? `${quote(word)}, ${value.text}` : quote(word);
    if (value?.mayBeBlank) optional.push(unlessBlank(value, `[${items}]`, '[]'));
    else if (value || typeof each === 'string') always.push(items);
  }
  return combined('concat', `[${always.join(', ')}]`, optional);
}

function envText({ env }: Plugin): string | undefined {
  const [always, optional]: [string[], string[]] = [[], []];
  for (const [name, value] of Object.entries(env)) {
    if (value?.mayBeBlank) optional.push(unlessBlank(value, `{ ${name} = ${value.text} }`, '{}'));
    else if (value) always.push(`${name} = ${value.text}`);
  }
  if (always.length === 0) return optional.length > 1 ? combined('merge', '{}', optional) : optional[0];
  return combined('merge', ['{', ...always, '}'].join('\n'), optional);
}

function combined(call: string, first: string, rest: readonly string[]): string {
  return rest.length === 0 ? first : `${call}(\n${[first, ...rest].join(',\n')},\n)`;
}
