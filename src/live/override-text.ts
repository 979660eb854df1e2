import { EXEC_API_VERSION } from '../clouds/exec-credential.ts';
import { quote } from '../terraform/hcl/quote.ts';
import type { Body, NestedBlock } from '../terraform/hcl/syntax.ts';
import { any, choose, type Entries, object, pick } from './hcl-text.ts';
import { OVERRIDE_MARKER } from './override-name.ts';
import type { LiveProtection } from './protection.ts';
import { PLUGIN_COMMAND, PLUGIN_SUBCOMMAND, SECRETS_VARIABLE, TOKEN_VARIABLE } from './protocol.ts';

/** The override file for one module's blocks. */
export function overrideText(protections: readonly LiveProtection[]): string {
  const header = `${OVERRIDE_MARKER}\n# It exists while tfauth runs. If none is running, it is safe to delete.`;
  return `${[header, ...protections.map((protection) => providerLines(protection).join('\n'))].join('\n\n')}\n`;
}

function providerLines(protection: LiveProtection): string[] {
  const { name, alias } = protection.block.provider;
  const { container } = protection.connection;
  const lines = !container
    ? blockSyntax(protection)
    : 'body' in container
      ? nested('kubernetes', container, [
          ...copied(container.body, [...protection.blanked, 'exec']),
          ...blockSyntax(protection),
        ])
      : attributeSyntax(protection, container.text);
  return braces(`provider ${quote(name)}`, [...assignments([['alias', alias && quote(alias)]]), ...lines]);
}

function blockSyntax(protection: LiveProtection): string[] {
  const { condition, connection } = protection;
  const plugin = assignments(execArguments(protection));
  if (condition === 'true') return [...assignments(blanks(protection)), ...braces('exec', plugin)];
  // One exec block in an override replaces all of the user's.
  const theirs = connection.exec.flatMap(({ body, dynamic }) =>
    dynamicBlock(
      'exec',
      pick(condition, '[]', dynamic?.forEach.text ?? '[1]'),
      dynamic?.iterator,
      copied(body),
    ),
  );
  return [
    ...assignments(blanks(protection)),
    ...dynamicBlock('exec', `${condition} ? [1] : []`, undefined, plugin),
    ...theirs,
  ];
}

function attributeSyntax(protection: LiveProtection, original: string): string[] {
  const { condition, connection, yieldsToKubeconfig } = protection;
  const theirs = connection.get('exec')?.text;
  const rivals = [
    ...(theirs ? [`can(${theirs}.command)`] : []),
    ...(yieldsToKubeconfig === 'false' ? [] : [yieldsToKubeconfig]),
  ];
  const ours = object(execArguments(protection));
  // helm rejects an exec that is unknown as a whole, so the condition decides only where another exec could win.
  const exec =
    condition === 'true' || rivals.length === 0
      ? ours
      : pick(`(${any(rivals)} ? ${condition} : true)`, ours, theirs ?? 'null');
  const changes = assignments([...blanks(protection), ['exec', exec]]);
  return [`kubernetes = merge(${original}, {`, ...indent(changes), '})'];
}

function blanks({ blanked, condition, connection }: LiveProtection): Entries {
  // Null would let KUBE_TOKEN and its kin fill the gap.
  return blanked.map((name) => {
    return [
      name,
      choose(condition, name === 'config_paths' ? 'null' : '""', connection.get(name)?.text ?? 'null'),
    ];
  });
}

function execArguments({ handover, connection, condition }: LiveProtection): Entries {
  const token = connection.get('token')?.text;
  // Naming the token here also keeps the provider waiting for its source.
  const original = token && (condition === 'true' ? token : `try(coalesce(${token}), "")`);
  const env: Entries = [
    [TOKEN_VARIABLE, original ?? '""'],
    [SECRETS_VARIABLE, handover.secrets && `jsonencode(${handover.secrets})`],
  ];
  return [
    ['api_version', quote(EXEC_API_VERSION)],
    ['command', quote(PLUGIN_COMMAND)],
    ['args', `[${quote(PLUGIN_SUBCOMMAND)}, base64encode(jsonencode(${handover.spec}))]`],
    ['env', object(env)],
  ];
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
  return [`${head} {`, ...indent(lines), '}'];
}

/** Only an item's first line moves, so a heredoc inside it keeps its text. */
function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
