import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseSettings } from '../src/base/settings/file.ts';
import { FORMS, variableFor } from '../src/base/settings/index.ts';
import { CLUSTER_SCHEMAS } from '../src/base/settings/schema.ts';
import { createProgram } from '../src/cli/options.ts';
import { ROOT } from './lab/paths.ts';

const manual = readdirSync(join(ROOT, 'docs')).flatMap((name) =>
  name.endsWith('.md') ? `docs/${name}` : [],
);
const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const anchorsOf = (page) =>
  [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test('every link leads to a page, and a heading on it', () => {
  const broken = ['README.md', 'ARCHITECTURE.md', ...manual].flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(manual.filter((page) => !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('the reference has every option, variable and cluster key, and its example is valid', () => {
  const reference = read('docs/reference.md');
  const names = [
    ...createProgram().options.map(({ long }) => long),
    ...Object.keys(FORMS).map(variableFor),
    ...Object.values(CLUSTER_SCHEMAS).flatMap(({ shape }) => Object.keys(shape)),
  ];
  expect(names.filter((name) => !reference.includes(`\`${name}`))).toEqual([]);
  expect(parseSettings(/```yaml\n(.*?)```/s.exec(reference)[1], 'reference.md').clusters).toHaveLength(1);
});
