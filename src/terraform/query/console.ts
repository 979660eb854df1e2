import type { Environment } from '../../base/environment.ts';
import { parseJson } from '../../base/json.ts';
import { flagsNamed, type Invocation } from '../command-line/arguments.ts';
import type { Tool } from '../process/tool.ts';

/** An expression's value, or undefined where Terraform does not know it or cannot evaluate it. */
export type Evaluated = { readonly value: unknown } | undefined;

/** Has Terraform evaluate expressions of the root module. */
export type Evaluator = (expressions: readonly string[]) => Promise<Evaluated[]>;

/** The console reads no line of more than 64 KiB. */
const MAX_LINE_BYTES = 64_000;

/**
 * Has `terraform console` evaluate expressions of the root module, with the invocation's variables and state.
 * The console may lock the state, so it is never cut short, and two must not run at once.
 */
export async function evaluate(
  tool: Tool,
  invocation: Invocation,
  expressions: readonly string[],
  options: { readonly env?: Environment } = {},
): Promise<Evaluated[]> {
  const flags = flagsNamed(invocation, 'var', 'var-file', 'state');
  const values: Evaluated[] = [];
  for (const items of consoleLines(expressions)) {
    const { stdout } = await tool.capture(
      { ...invocation, command: 'console', flags, operands: [] },
      { ...options, input: `[${items.join(',')}]\n` },
    );
    values.push(...parseConsoleList(stdout, items.length));
  }
  return values;
}

/** The console answers only its last line, so each line is a run of its own. */
export function consoleLines(expressions: readonly string[]): string[][] {
  const lines: string[][] = [];
  let room = 0;
  for (const item of expressions.map(encoded)) {
    const size = Buffer.byteLength(item) + 1;
    if (size > room) {
      lines.push([]);
      room = MAX_LINE_BYTES;
    }
    lines.at(-1)?.push(item);
    room -= size;
  }
  return lines;
}

export function parseConsoleList(output: string, length: number): Evaluated[] {
  const lines = output.split(/\r?\n/);
  const items = lines.slice(lines.lastIndexOf('[') + 1, lines.lastIndexOf(']'));
  return Array.from({ length }, (_, at) => {
    const base64 = items.length === length ? /^\s*"(.+)",$/.exec(items[at] ?? '')?.[1] : undefined;
    return base64 ? { value: parseJson(Buffer.from(base64, 'base64').toString()) } : undefined;
  });
}

function encoded(text: string): string {
  // Before 0.15 there is no `nonsensitive`.
  const item = `try([for v in [base64encode(jsonencode(${text}))] : try(nonsensitive(sensitive(v)), v)][0], "")`;
  return text.includes('\n') || Buffer.byteLength(item) >= MAX_LINE_BYTES ? '""' : item;
}

/** A value for this expression shows that the console did not crash. */
const SENTINEL = 'true';

/**
 * One expression can crash the console and leave the others without values, as a deprecated resource does on 1.15.
 * This halves the list until that expression is alone.
 */
export async function bisect(evaluate: Evaluator, texts: readonly string[]): Promise<Evaluated[]> {
  let works: boolean | undefined;
  const ask = async (part: readonly string[]): Promise<Evaluated[]> => {
    const [sentinel, ...values] = await evaluate([SENTINEL, ...part]);
    if (!sentinel && part.length > 1) works ??= (await evaluate([SENTINEL]))[0] !== undefined;
    if (sentinel || part.length === 1 || !works) return part.map((_, at) => values[at]);
    const half = Math.ceil(part.length / 2);
    return [...(await ask(part.slice(0, half))), ...(await ask(part.slice(half)))];
  };
  return ask(texts);
}
