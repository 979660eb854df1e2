import type { ArgumentSchema } from '../../clouds/cloud.ts';
import { blockValues, type Entries, object, orNull } from '../../terraform/hcl/build.ts';
import { type Body, constantValue, type Expression } from '../../terraform/hcl/syntax.ts';
import { containsSecret, isLiteralSecret } from '../providers/secrets.ts';

/** A cloud provider's identity arguments, split by how each may reach the broker. */
export interface IdentityCopy {
  /** HCL for the plugin's arguments. */
  readonly plain: Entries;
  /** HCL for the plugin's environment. */
  readonly secret: Entries;
  /** Secrets that are written out in the configuration. They stay in tfauth's memory. */
  readonly withheld: Readonly<Record<string, unknown>>;
  /** Every expression in `plain` and `secret`. */
  readonly expressions: readonly Expression[];
}

/** Returns undefined if a secret is written out inside an expression, where it can be neither copied nor read. */
export function copyIdentity(body: Body, schema: ArgumentSchema): IdentityCopy | undefined {
  const copy = {
    plain: [] as [string, string][],
    secret: [] as [string, string][],
    expressions: [] as Expression[],
  };
  const withheld: Record<string, unknown> = {};
  for (const [name, shape] of Object.entries(schema).filter(([name]) => body.names.includes(name))) {
    const leaves = leavesOf(body, name, shape);
    if (leaves.some(({ isLiteral }) => isLiteral)) {
      const constant = constantOf(body, name, shape);
      if (!constant) return undefined;
      withheld[name] = constant.value;
    } else {
      copy[leaves.some(({ isSecret }) => isSecret) ? 'secret' : 'plain'].push([
        name,
        textOf(body, name, shape),
      ]);
      copy.expressions.push(...leaves.map(({ expression }) => expression));
    }
  }
  return { ...copy, withheld };
}

/** The arguments' values, where all of them are written out. */
export function constantIdentity(body: Body, schema: ArgumentSchema): Record<string, unknown> | undefined {
  const entries = Object.entries(schema)
    .filter(([name]) => body.names.includes(name))
    .map(([name, shape]) => [name, constantOf(body, name, shape)] as const);
  if (entries.some(([, constant]) => !constant)) return undefined;
  return Object.fromEntries(entries.map(([name, constant]) => [name, constant?.value]));
}

type Shape = ArgumentSchema[string];

interface Leaf {
  readonly expression: Expression;
  readonly isSecret: boolean;
  readonly isLiteral: boolean;
}

function leafOf(expression: Expression, shape: Extract<Shape, string>): Leaf {
  const isLiteral = shape === 'secret' ? isLiteralSecret(expression) : containsSecret('', expression);
  // Only a URL that is written out can be seen to hold no password.
  const isSecret = shape === 'secret' || (shape === 'url' && expression.kind !== 'literal');
  return { expression, isSecret, isLiteral };
}

function leavesOf(body: Body, name: string, shape: Shape): Leaf[] {
  if (typeof shape === 'string') {
    const expression = body.attribute(name);
    return expression ? [leafOf(expression, shape)] : [];
  }
  return body
    .blocks(name)
    .flatMap((block) => [
      ...(block.dynamic ? [leafOf(block.dynamic.forEach, 'plain')] : []),
      ...Object.entries(shape).flatMap(([inner, innerShape]) => leavesOf(block.body, inner, innerShape)),
    ]);
}

function textOf(body: Body, name: string, shape: Shape): string {
  if (typeof shape === 'string') {
    const expression = body.attribute(name);
    return expression?.kind === 'literal' ? expression.text : orNull(expression?.text ?? 'null');
  }
  const lists = body.blocks(name).map((block) => {
    const written = Object.entries(shape).filter(([inner]) => block.body.names.includes(inner));
    return blockValues(
      block,
      object(written.map(([inner, form]) => [inner, textOf(block.body, inner, form)])),
    );
  });
  // `concat` would force the blocks into one type.
  return orNull(lists.length === 1 ? `${lists[0]}` : `flatten([${lists.join(', ')}])`);
}

function constantOf(body: Body, name: string, shape: Shape): { value: unknown } | undefined {
  if (typeof shape === 'string') {
    const expression = body.attribute(name);
    return expression && constantValue(expression);
  }
  const values = body
    .blocks(name)
    .map((block) => (block.dynamic ? undefined : constantIdentity(block.body, shape)));
  return values.includes(undefined) ? undefined : { value: values };
}
