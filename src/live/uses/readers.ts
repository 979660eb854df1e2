/** Finds what may read a holder by text alone, so that nothing else is parsed. Each text is searched once. */
import { cached } from '../../base/cached.ts';
import { groupBy } from '../../base/groups.ts';
import { type Block, referencesIn } from '../../terraform/hcl/syntax.ts';
import { type Holder, MAYBE } from './holders.ts';

interface Mention<Item> {
  readonly item: Item;
  readonly reference: string;
  /** The attribute that is read next, or else the next character. */
  readonly next: string;
}

const mentions = new WeakMap<object, Map<string, unknown>>();
const localsByReference = new WeakMap<Block, Map<string, { local: string }[]>>();

export function readersOf(holder: Holder): Block[] {
  const { module } = holder;
  const files = search(module.files, holder);
  return files.flatMap((file) => search(module.blocksIn(file), holder));
}

/** The names in a `locals` block whose values refer to the holder. */
export function localsReading(block: Block, { reference }: Holder): string[] {
  const index = cached(localsByReference, block, () => {
    const read = block.body.names.flatMap((local) =>
      [block.body.attribute(local) ?? []]
        .flat()
        .flatMap(referencesIn)
        .flatMap(({ names }) => [2, 3].map((length) => ({ local, start: names.slice(0, length).join('.') }))),
    );
    return groupBy(read, ({ start }) => start);
  });
  return [...new Set(index.get(reference)?.map(({ local }) => local))];
}

/** References that differ only in their last name, such as all locals, share one search of the items. */
function search<Item extends { readonly text: string }>(
  items: readonly Item[],
  { reference, keys }: Holder,
): Item[] {
  const prefix = reference.slice(0, reference.lastIndexOf('.') + 1);
  const byPrefix = cached(mentions, items, () => new Map()) as Map<string, Map<string, Mention<Item>[]>>;
  const index = cached(byPrefix, prefix, () => groupBy(mentionsIn(items, prefix), (each) => each.reference));
  // A resource or a module that ends a list stands in `depends_on`, nearly always.
  const mayRead = ({ next }: Mention<Item>) =>
    keys.length === 0 ||
    keys[0] === MAYBE ||
    (next.startsWith('.')
      ? /^\.\d*$/.test(next) || keys.includes(next.slice(1))
      : next !== ']' || /^(?:local|var)\./.test(reference));
  return [
    ...new Set(
      index
        .get(reference)
        ?.filter(mayRead)
        .map(({ item }) => item),
    ),
  ];
}

function* mentionsIn<Item extends { readonly text: string }>(
  items: readonly Item[],
  prefix: string,
): Generator<Mention<Item>> {
  const name = '[\\w\\u0080-\\uffff-]';
  const pattern = new RegExp(`(${prefix.replaceAll('.', '\\.')}${name}+)(?=(\\.${name}*|.?))`, 'g');
  for (const item of items) {
    if (!item.text.includes(prefix)) continue;
    for (const [, reference = '', next = ''] of item.text.matchAll(pattern)) yield { item, reference, next };
  }
}
