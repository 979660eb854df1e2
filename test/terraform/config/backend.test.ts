import { expect, test, vi } from 'vitest';
import { readFolders } from '../../../src/live/protection/folder-readers.ts';
import { whyNotOnDisk } from '../../../src/terraform/config/backend.ts';
import { configure } from '../configure.ts';

test.for([
  ['cloud {}', false, /remote/],
  ['backend "remote" {}', false, /remote/],
  ['backend "s3" {}', true, /^$/],
  ['encryption {\nplan {}\n}', true, /encrypted/],
  ['encryption {\nplan {}\n}', false, /^$/],
  ['encryption {\nstate {}\n}', true, /^$/],
])(
  'an override stays off the disk where it could travel: %j, writing a plan: %s',
  async ([context, writesPlan, why]) => {
    expect(whyNotOnDisk(await configure(`terraform {\n${context}\n}`), {}, writesPlan) ?? '').toMatch(why);
  },
);

const listing = (words) => `locals { files = [for name in fileset(${words}) : name] }`;

test.for([
  [listing('path.module, "*"'), '', ['']],
  [listing('".", "*.{tf,yaml}"'), '', ['']],
  [listing('abspath(path.root), "**/*.tf"'), '', ['', 'app']],
  [listing('"${path.module}/app", var.pattern'), '', ['app']],
  [listing('path.module, "*.yaml"'), '', []],
  [listing('path.module, "manifests/${var.name}/**"'), '', []],
  [listing('"${path.module}/manifests", "**"'), '', []],
  [listing('path.cwd, "stack/*.tf"'), '', ['']],
  [listing('path.cwd, "*.tf"'), '', []],
  [listing('path.module, "./app/*"'), '', ['app']],
  ['', listing('path.module, "../*.tf"'), ['']],
  ['', listing('"${path.module}/..", "*.tf"'), ['']],
  ['', 'locals { here = "${path.module}/" }\ndata "archive_file" "a" { source_dir = local.here }', ['app']],
  ['module "lambda" { source_path = "${path.module}/src" }', '', []],
])('%j and, in a module, %j see the folders of %j', async ([root, app, seen]) => {
  const configuration = await configure({ 'main.tf': root, 'app/main.tf': app });
  const read = configuration.modules.filter(readFolders(configuration, '/'));
  expect(read.map(({ key }) => key)).toEqual(seen);
});

test('each module is searched for listings once, however many folders are asked about', async () => {
  const searchesOfOneAmong = async (count: number) => {
    const files = Array.from({ length: count }, (_, at) => [
      `m${at}x/main.tf`,
      listing('path.module, "*.yaml"'),
    ]);
    const configuration = await configure(Object.fromEntries(files));
    const blocks = vi.spyOn(configuration.modules[1], 'blocks');
    expect(configuration.modules.filter(readFolders(configuration, '/'))).toEqual([]);
    return blocks.mock.calls.length;
  };
  expect(await searchesOfOneAmong(50)).toBe(await searchesOfOneAmong(1));
});
