import type { Module } from '../../terraform/config/module.ts';
import { type Expression, literalString, type Reference } from '../../terraform/hcl/syntax.ts';

/** A named value that has a token in it. */
export interface Holder {
  readonly module: Module;
  /** How its module refers to it: `local.cluster`. */
  readonly reference: string;
  /** The attributes that lead from there to the token, without indexes. */
  readonly keys: readonly string[];
}

/** The last key of a value that was made from one with the token, in a way that may have left the token out. */
export const MAYBE = '?';

const MAX_KEYS = 4;
const MAX_PLACES = 16;
/** Functions whose result has the shape of their arguments. */
const KEEPS_SHAPE = /^(merge|try|coalesce|concat|flatten|one|element|(non)?sensitive|to(map|list|set))$/;
/** Functions whose result is a text with all of their arguments in it. */
const WRITES_OUT = /^((json|yaml)encode|template(file|string)|format|join)$/;
/** Functions whose result cannot be shown to a cluster. */
const DROPS_VALUE = /^(can|length|keys|md5|(base64)?sha\d+)$/;

/** The keys that lead to the token in an expression's value, once for each place where it stands. */
export function placesIn(expression: Expression, holder: Holder): (readonly string[])[] {
  const inAll = (parts: readonly Expression[]) => parts.flatMap((part) => placesIn(part, holder));
  const places = () => {
    switch (expression.kind) {
      case 'reference':
        return readFrom(holder, expression);
      case 'object':
        return expression.entries.flatMap(([key, value]) =>
          placesIn(value, holder).map((keys) =>
            key === undefined ? keys : keys.length < MAX_KEYS ? [key, ...keys] : [key, MAYBE],
          ),
        );
      case 'conditional':
        return inAll(expression.parts.slice(1));
      case 'tuple':
        return inAll(expression.parts);
      default: {
        const name = expression.kind === 'call' ? expression.name : '';
        const inner = DROPS_VALUE.test(name) ? [] : inAll(expression.parts);
        const key = name === 'lookup' ? literalString(expression.parts[1]) : undefined;
        if (key !== undefined) return inner.flatMap((keys) => descend(keys, [key]));
        if (KEEPS_SHAPE.test(name)) return inner;
        const isRead = (keys: readonly string[]) =>
          !keys.includes(MAYBE) &&
          (keys.length === 0 || WRITES_OUT.test(name) || expression.text.includes(`.${keys.at(-1)}`));
        return inner.length === 0 ? [] : [inner.some(isRead) ? [] : [MAYBE]];
      }
    }
  };
  const found = places();
  return found.length > MAX_PLACES ? [[MAYBE]] : found;
}

function readFrom({ reference, keys }: Holder, { names, text }: Reference): (readonly string[])[] {
  const prefix = reference.split('.');
  if (!prefix.every((name, at) => names[at] === name)) return [];
  // On a resource or a module, such an index may choose an instance.
  const index = /^(?:local|var|each)\..*\["([\w-]+)"\]$/.exec(text)?.[1];
  return descend(keys, [...names.slice(prefix.length), ...(index ? [index] : [])]);
}

function descend(keys: readonly string[], names: readonly string[]): (readonly string[])[] {
  let left = keys;
  for (const name of names) {
    if (left.length === 0) break;
    if (left[0] === MAYBE) left = /token$/i.test(name) ? [] : left;
    // An index may have stepped over the keys before this one.
    else if (left.includes(name)) left = left.slice(left.indexOf(name) + 1);
    else return [];
  }
  return [left];
}
