import type { Module } from '../../terraform/config/module.ts';
import type { Expression } from '../../terraform/hcl/syntax.ts';

/** A named value that has a token in it. */
export interface Holder {
  readonly module: Module;
  /** How its module refers to it: `local.cluster`. */
  readonly reference: string;
  /** The attributes that lead from there to the token, without indexes. */
  readonly keys: readonly string[];
}

const MAX_KEYS = 4;
const MAX_PLACES = 16;
/** Functions whose result has the shape of their arguments. */
const KEEPS_SHAPE = /^(merge|try|coalesce|concat|flatten|one|element|(non)?sensitive|to(map|list|set))$/;
/** Functions whose result cannot be shown to a cluster. */
const DROPS_VALUE = /^(can|length|keys|md5|(base64)?sha\d+)$/;

/** The keys that lead to the token in an expression's value, once for each place where it stands. */
export function placesIn(expression: Expression, holder: Holder): (readonly string[])[] {
  const inAll = (parts: readonly Expression[]) => parts.flatMap((part) => placesIn(part, holder));
  const places = () => {
    switch (expression.kind) {
      case 'reference':
        return readFrom(holder, expression.names);
      case 'object':
        return expression.entries.flatMap(([key, value]) =>
          placesIn(value, holder).map((keys) =>
            key === undefined ? keys : [key, ...keys].slice(0, MAX_KEYS),
          ),
        );
      case 'conditional':
        return inAll(expression.parts.slice(1));
      case 'tuple':
        return inAll(expression.parts);
      default: {
        const name = expression.kind === 'call' ? expression.name : '';
        const inner = DROPS_VALUE.test(name) ? [] : inAll(expression.parts);
        return KEEPS_SHAPE.test(name) || inner.length === 0 ? inner : [[]];
      }
    }
  };
  const found = places();
  return found.length > MAX_PLACES ? [[]] : found;
}

function readFrom({ reference, keys }: Holder, names: readonly string[]): (readonly string[])[] {
  const prefix = reference.split('.');
  if (!prefix.every((name, at) => names[at] === name)) return [];
  let left = keys;
  for (const name of names.slice(prefix.length)) {
    if (left.length === 0) break;
    // An index may have stepped over the keys before this one.
    if (!left.includes(name)) return [];
    left = left.slice(left.indexOf(name) + 1);
  }
  return [left];
}
