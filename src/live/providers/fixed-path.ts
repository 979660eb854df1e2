import type { Module } from '../../terraform/config/module.ts';
import { type Expression, literalString } from '../../terraform/hcl/syntax.ts';
import { resolveAlias } from './connection.ts';

/** The values of `path.module`, `path.root` and `path.cwd`. */
type Places = Readonly<Record<string, string>>;

/** Returns undefined for a path that only Terraform can compute. */
export function fixedPath(
  written: Expression,
  module: Module,
  places: Places,
  depth = 0,
): string | undefined {
  const expression = resolveAlias(written, module);
  if (expression.kind === 'reference') return places[expression.text];
  if (expression.kind === 'literal') return literalString(expression);
  const [first] = expression.parts;
  const base = first && depth < 8 ? fixedPath(first, module, places, depth + 1) : undefined;
  if (expression.kind === 'call')
    return ['abspath', 'pathexpand'].includes(expression.name) ? base : undefined;
  const rest = /^"\$\{[^{}]*\}([^$%\\]*)"$/.exec(expression.text)?.[1];
  return base === undefined || rest === undefined ? undefined : base + rest;
}
