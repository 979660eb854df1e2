import { createHash } from 'node:crypto';
import { cloudOf } from '../../clouds/registry.ts';
import type { Module } from '../../terraform/config/module.ts';
import { quote } from '../../terraform/hcl/quote.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';
import { WITHHELD_TOKEN } from '../protocol.ts';
import type { Connection } from './connection.ts';

/** The cloud tokens that are written out in a block, each under the placeholder that stands for it. */
export type Withheld = ReadonlyMap<string, string>;

const WORD = String.raw`[\w.-]+=*`;

export function cloudTokensIn(text: string): string[] {
  return (text.match(new RegExp(WORD, 'g')) ?? []).filter(cloudOf);
}

export function withheldIn({ text }: Expression): Withheld {
  return new Map(cloudTokensIn(text).map((token) => [WITHHELD_TOKEN + sha256(token), token]));
}

/** An expression with the same value, which an override can copy because no token stands in it. */
export function withoutLiterals(expression: Expression, withheld: Withheld, module: Module): Expression {
  const present = [...withheld].filter(([, token]) => expression.text.includes(token));
  if (present.length === 0) return expression;
  const text = present
    .sort(([, a], [, b]) => b.length - a.length)
    .reduce((text, [placeholder, token]) => {
      const found = lookUp(token, placeholder, module);
      return text.replaceAll(`"${token}"`, () => found).replaceAll(token, () => `\${${found}}`);
    }, expression.text);
  const inner = (part: Expression) => withoutLiterals(part, withheld, module);
  const parts = expression.parts.map(inner);
  if (expression.kind === 'literal') return { kind: 'other', text, parts };
  if (expression.kind !== 'object') return { ...expression, text, parts };
  return { ...expression, text, parts, entries: expression.entries.map(([key, item]) => [key, inner(item)]) };
}

export function connectionWithout(connection: Connection, withheld: Withheld, module: Module): Connection {
  if (withheld.size === 0) return connection;
  const { container } = connection;
  return {
    ...connection,
    get(name) {
      const expression = connection.get(name);
      return expression && withoutLiterals(expression, withheld, module);
    },
    container: container && 'text' in container ? withoutLiterals(container, withheld, module) : container,
  };
}

/**
 * HCL that finds the token in the user's own file by its hash, so that the override works with no tfauth running.
 * A saved plan's file may have changed since, and the broker then puts the token in the placeholder's place.
 */
function lookUp(token: string, placeholder: string, { files }: Module): string {
  const name = files.find(({ text }) => text.includes(token))?.name ?? '';
  const words = `regexall(${quote(token.slice(0, 3) + WORD)}, file(join("/", [path.module, ${quote(name)}])))`;
  const matching = `[for tfauth_word in ${words} : tfauth_word if sha256(tfauth_word) == "${sha256(token)}"]`;
  return `try(${matching}[0], "${placeholder}")`;
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
