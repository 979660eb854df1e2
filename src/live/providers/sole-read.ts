import type { ResourceOrigin } from '../../terraform/config/trace.ts';
import { all, isFalse, isTrue } from '../../terraform/hcl/build.ts';
import { type Expression, isBlank } from '../../terraform/hcl/syntax.ts';
import { resolveAlias } from './connection.ts';

export interface SoleRead {
  /** HCL for the instance that is read: `data.a.b[0]`. */
  readonly instance: string;
  /** HCL: the expression has a value. This is known even while the read is deferred. */
  readonly when: string;
}

/** Recognises an expression that gives one resource's attribute, or else null or "". */
export function soleRead(
  written: Expression,
  origin: ResourceOrigin,
  attribute: string,
  depth = 0,
): SoleRead | undefined {
  const expression = resolveAlias(written, origin.module);
  const [first, second, third] = expression.parts;
  const within = (part: Expression | undefined, test: string) => {
    const read = part && depth < 8 ? soleRead(part, origin, attribute, depth + 1) : undefined;
    return read && { instance: read.instance, when: all([test, read.when]) };
  };
  if (expression.kind === 'conditional' && first) {
    if (isBlank(third)) return within(second, isTrue(first.text));
    return isBlank(second) ? within(third, isFalse(first.text)) : undefined;
  }
  if (expression.kind === 'call') {
    const index = indexIn(first, origin, attribute) ?? '';
    const isTried = expression.name === 'try' && !third && isBlank(second) && ['[0]', '.0'].includes(index);
    const isOnly = expression.name === 'one' && ['[*]', '.*'].includes(index);
    if (!(isTried || isOnly) || !origin.block.body.names.includes('count')) return undefined;
    return { instance: `${origin.reference}[0]`, when: `(length(${origin.reference}) > 0)` };
  }
  const index = indexIn(expression, origin, attribute);
  return index === undefined || index.includes('*')
    ? undefined
    : { instance: origin.reference + index, when: 'true' };
}

/** What stands between the resource and the attribute: `[0]` in `data.a.b[0].c`. */
function indexIn(expression: Expression | undefined, { reference }: ResourceOrigin, attribute: string) {
  if (expression?.kind !== 'reference' || expression.names.join('.') !== `${reference}.${attribute}`)
    return undefined;
  const { text } = expression;
  const isPlain = text.startsWith(reference) && text.endsWith(`.${attribute}`);
  return isPlain ? text.slice(reference.length, -attribute.length - 1) : undefined;
}
