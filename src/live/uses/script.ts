/** Reads a provisioner's or an `external` data source's command as the simple commands that a shell would run. */
import { unquote } from '../../terraform/hcl/quote.ts';
import { type Expression, literalString } from '../../terraform/hcl/syntax.ts';
import { placesIn } from './holders.ts';
import type { TokenUse } from './index.ts';

/** Stands in the text for a value that has the token in it. */
export const TOKEN = '\ue000';
/** Stands for any other value that only Terraform knows. */
const VALUE = '_';
const MAX_INLINED = 64;

const SHELL = /^(?:.*\/)?(?:(?:ba|da|z|k|a)?sh|pwsh|powershell|cmd)(?:\.exe)?$/i;
/** A quoted string, an escape, a comment, the start or end of a substitution, or what ends a command. */
const LEXEME = /'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<=^|\s)#[^\n]*|[$<>]\(|\)|[<>]&|[\n;&|]/gs;

export function simpleCommandsOf(use: TokenUse): string[] {
  const textOf = renderer(use);
  const wordsOf = (name: string) => {
    const list = use.body.attribute(name);
    const value = list && (writtenAs(list, use) ?? list);
    return value ? (value.kind === 'tuple' ? value.parts : [value]).map(textOf) : [];
  };
  const line = [...wordsOf('interpreter'), ...wordsOf('program'), ...wordsOf('command')];
  const [first = '', option = ''] = line;
  const isScript =
    use.body.names.includes('interpreter') || use.kind === 'external'
      ? SHELL.test(first) && /^[-/]/.test(option)
      : true;
  return isScript ? split(line.at(-1) ?? '') : [line.join(' ')];
}

/** The variables that the provisioner's `environment` sets, and whether each has the token. */
export function environmentOf(use: TokenUse): Map<string, boolean> {
  const written = use.body.attribute('environment');
  const value = written && (writtenAs(written, use) ?? written);
  const names = value?.kind === 'object' ? value.entries.flatMap(([name]) => name ?? []) : [];
  const places = written ? use.holders.flatMap((holder) => placesIn(written, holder)) : [];
  return new Map([
    ...names.map((name) => [name, false] as const),
    ...places.map(([name = '']) => [name, true] as const),
  ]);
}

/** What a whole local, or the resource's own trigger or input, is written as. */
export function writtenAs(expression: Expression, { module, block }: TokenUse): Expression | undefined {
  if (expression.kind !== 'reference') return undefined;
  const [root, name = '', ...keys] = expression.names;
  const whole =
    root === 'local'
      ? module.local(name)
      : root === 'self'
        ? block.body.attribute(name === 'output' ? 'input' : name)
        : undefined;
  return keys.reduce<Expression | undefined>(
    (value, key) =>
      value?.kind === 'object' ? value.entries.find(([each]) => each === key)?.[1] : undefined,
    whole,
  );
}

function renderer(use: TokenUse): (expression: Expression) => string {
  // This also ends a cycle of locals.
  let inlined = 0;
  function textOf(expression: Expression): string {
    const [first, second] = expression.parts;
    if (expression.kind === 'literal') return String(expression.value);
    if (expression.kind === 'template') return fill(expression, textOf);
    if (expression.kind === 'conditional') return expression.parts.slice(1).map(textOf).join(' ');
    if (expression.kind === 'call' && expression.name === 'join' && second?.kind === 'tuple')
      return second.parts.map(textOf).join(literalString(first) ?? ' ');
    const value = writtenAs(expression, use);
    if (value && inlined++ < MAX_INLINED) return textOf(value);
    return use.holders.some((holder) => placesIn(expression, holder).length > 0) ? TOKEN : VALUE;
  }
  return textOf;
}

/** A template's text, with each interpolation replaced. Every branch of a directive is kept. */
function fill({ text, parts }: Expression, textOf: (part: Expression) => string): string {
  const isHeredoc = text.startsWith('(');
  const body = isHeredoc ? text.replace(/^.*\n|\n.*\n\)$/g, '') : text.slice(1, -1);
  const plain = (piece: string) => (isHeredoc ? piece.replace(/([$%])\1\{/g, '$1{') : unquote(`"${piece}"`));
  let [filled, from, depth, next] = ['', 0, 0, 0];
  for (const { 0: token, index } of body.matchAll(/\$\$\{|%%\{|[$%]?\{|\}/g)) {
    if (depth > 0) {
      depth += token === '}' ? -1 : 1;
      from = index + 1;
    } else if (token === '${' || token === '%{') {
      const hasPart = token === '${' || /^~?\s*(?:if|for)\b/.test(body.slice(index + 2, index + 40));
      const part = hasPart ? parts[next++] : undefined;
      filled += plain(body.slice(from, index)) + (part && token === '${' ? textOf(part) : '');
      depth = 1;
    }
  }
  return filled + plain(body.slice(from));
}

function split(written: string): string[] {
  const script = written.replace(/\\\r?\n/g, ' ');
  const commands: string[] = [];
  let [from, depth] = [0, 0];
  for (const { 0: token, index } of script.matchAll(LEXEME)) {
    if (/^[$<>]\($/.test(token)) depth++;
    else if (token === ')') depth = Math.max(depth - 1, 0);
    else if (depth === 0 && /^[\n;&|#]/.test(token)) {
      commands.push(script.slice(from, index));
      from = index + token.length;
    }
  }
  return [...commands, script.slice(from)].map((command) => command.trim()).filter(Boolean);
}
