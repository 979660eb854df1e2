import type { Environment } from '../base/environment.ts';
import { parseJson } from '../base/json.ts';
import { flag, flagsNamed, type Invocation } from './arguments.ts';
import type { Tool } from './tool.ts';

/** Undefined where Terraform does not know the value, or cannot evaluate it. */
export type Evaluated = { readonly value: unknown } | undefined;

/**
 * Has `terraform console` evaluate expressions of the root module, with the invocation's variables and state.
 * With `plan`, data sources that are not in state are read too, on the releases that can.
 */
export async function evaluate(
  tool: Tool,
  invocation: Invocation,
  expressions: readonly string[],
  options: { readonly env?: Environment; readonly plan?: boolean } = {},
): Promise<Evaluated[]> {
  // The console reads one line, and prints a list with one item on each.
  const items = expressions.map((text) =>
    text.includes('\n') ? '""' : `try(nonsensitive(sensitive(base64encode(jsonencode(${text})))), "")`,
  );
  const flags = [
    ...flagsNamed(invocation, 'var', 'var-file', 'state'),
    ...(options.plan ? [flag('plan')] : []),
  ];
  const { stdout } = await tool.capture(
    { ...invocation, command: 'console', flags, operands: [] },
    { ...(options.env && { env: options.env }), input: `[${items.join(', ')}]\n` },
  );
  return parseConsoleList(stdout, expressions.length);
}

export function parseConsoleList(output: string, length: number): Evaluated[] {
  const lines = output.split(/\r?\n/);
  const items = lines.slice(lines.lastIndexOf('[') + 1, lines.lastIndexOf(']'));
  return Array.from({ length }, (_, at) => {
    const encoded = items.length === length ? /^\s*"(.+)",$/.exec(items[at] ?? '')?.[1] : undefined;
    return encoded ? { value: parseJson(Buffer.from(encoded, 'base64').toString()) } : undefined;
  });
}
