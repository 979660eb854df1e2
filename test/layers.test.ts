import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './lab/paths.ts';

const LAYERS = [
  'cli',
  'doctor',
  'terragrunt',
  'run',
  'diagnosis',
  'live',
  'clouds',
  'kubernetes',
  'terraform',
  'base',
];
const MAX_FILES = 16;

const files = readdirSync(join(ROOT, 'src'), { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => file.replaceAll('\\', '/'));
/** Imports of types and dynamic imports count like any other. */
const imports = new Map(
  files.map((file) => {
    const targets = readFileSync(join(ROOT, 'src', file), 'utf8').matchAll(
      /(?:from |import\(\s*)'(\.[^']+\.ts)'/g,
    );
    return [file, [...targets].map(([, target]) => posix.join(posix.dirname(file), target))];
  }),
);
const edges = [...imports].flatMap(([from, targets]) => targets.map((to) => [from, to]));

function cyclesIn(graph) {
  const [cycles, done] = [[], new Set()];
  function visit(node, path) {
    if (path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node].join(' > '));
    if (path.includes(node) || done.has(node)) return;
    for (const next of new Set(graph.get(node))) visit(next, [...path, node]);
    done.add(node);
  }
  for (const node of graph.keys()) visit(node, []);
  return cycles;
}

test('imports point down the layers', () => {
  const depth = (path) => LAYERS.indexOf(path.split('/')[0]);
  expect(edges).toContainEqual(['run/guarded.ts', 'live/broker/broker.ts']);
  expect(edges.filter(([from, to]) => depth(from) === -1 || depth(to) < depth(from))).toEqual([]);
});

test('no file imports itself, however indirectly', () => {
  expect(cyclesIn(new Map(Object.entries({ a: ['b'], b: ['a'] })))).toEqual(['a > b > a']);
  expect(cyclesIn(imports)).toEqual([]);
});

test('folders that stand side by side import each other one way only', () => {
  const graph = new Map();
  for (const [from, to] of edges) {
    const [source, target] = [from, to].map((path) => path.split('/').slice(0, -1));
    const fork = source.findIndex((step, at) => step !== target[at]);
    if (fork === -1 || fork === target.length) continue;
    const [a, b] = [source, target].map((steps) => steps.slice(0, fork + 1).join('/'));
    graph.set(a, [...(graph.get(a) ?? []), b]);
  }
  expect(cyclesIn(graph)).toEqual([]);
});

test(`no folder holds more than ${MAX_FILES} files`, () => {
  const folders = files.map((file) => posix.dirname(file));
  const crowded = folders.filter((folder) => folders.filter((each) => each === folder).length > MAX_FILES);
  expect([...new Set(crowded)]).toEqual([]);
});

test("a module keeps no state that one of a worker's commands could take from another", () => {
  // A WeakMap is keyed by a command's own objects. A filled Map or Set is a constant.
  const STATE =
    /^(?:export )?(?:let (\w+)|const (\w+)\b.* = (?:\[\];|new (?!Weak|RegExp|TextDecoder|(?:Map|Set)\((?!\)))))/gm;
  const found = files.flatMap((file) =>
    [...readFileSync(join(ROOT, 'src', file), 'utf8').matchAll(STATE)].map(
      ([, variable, constant]) => `${file} ${variable ?? constant}`,
    ),
  );
  // These depend on no command's folder, environment or identity. Anything else belongs in `perCommand`.
  expect(found.sort()).toEqual([
    'base/process/guest.ts find',
    'base/process/id.ts ownTag',
    'base/process/table.ts lastRead',
    'clouds/registry.ts clients',
    'live/override/loading.ts loadedBy',
    'live/override/loading.ts shared',
    'terraform/hcl/parser.ts loading',
    'terraform/process/hang-up.ts canIgnoreHangUp',
    'terraform/process/pipes.ts spare',
    'terraform/process/signals.ts shared',
  ]);
});
