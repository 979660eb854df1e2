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

test('imports point down the layers', () => {
  const files = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((file) => file.endsWith('.ts'));
  const imports = files.flatMap((file) => {
    const from = file.replaceAll('\\', '/');
    const targets = readFileSync(join(ROOT, 'src', file), 'utf8').matchAll(
      /(?:from |import\()'(\.[^']+\.ts)'/g,
    );
    return [...targets].map(([, target]) => [from, posix.join(posix.dirname(from), target)]);
  });
  const depth = (path) => LAYERS.indexOf(path.split('/')[0]);

  expect(imports).toContainEqual(['run/guarded.ts', 'live/broker/broker.ts']);
  expect(imports.filter(([from, to]) => depth(from) === -1 || depth(to) < depth(from))).toEqual([]);
});
