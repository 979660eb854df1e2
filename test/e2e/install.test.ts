import { cpSync, existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { repeats, test } from '../lab/index.ts';
import { ROOT } from '../lab/paths.ts';
import { expectOnePass, longApply } from './stories/long-apply.ts';

/** npm takes everything from the cache that `npm ci` filled. */
const OFFLINE = {
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  // As many pipelines have it.
  npm_config_ignore_scripts: 'true',
  npm_config_update_notifier: 'false',
};

/** What to give `npm pack`, for a copy of the checkout. Packing builds, which must not disturb other tests. */
const SOURCES = {
  'a checkout'(copy) {
    symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
    return copy;
  },
  async 'a git URL'(copy) {
    await addTarballUrls(join(copy, 'package-lock.json'));
    const git = execa({ cwd: copy, env: { GIT_CONFIG_GLOBAL: '/dev/null' } });
    await git`git init`;
    await git`git add .`;
    await git`git -c user.name=lab -c user.email=lab@example.com commit -m copy`;
    return `git+${pathToFileURL(copy)}`;
  },
};

// For a git URL npm clones, and then packs the clone as it would a checkout.
// The control is in long-apply.test.ts, which gives plain Terraform the same project.
test.for(['a git URL', ...repeats('a checkout')])(
  'packed from %s and installed, it outlasts a token',
  async (source, { lab }) => {
    const story = await longApply(lab);
    const [copy, prefix] = [lab.folder(), lab.folder()];
    await copyCheckout(copy);
    const npm = execa({ cwd: prefix, env: OFFLINE });
    const { stdout } = await npm`npm pack --ignore-scripts=false ${await SOURCES[source](copy)}`;
    await npm`npm install --global --ignore-scripts --prefix ${prefix} ./${stdout.split('\n').at(-1)}`;
    rmSync(copy, { recursive: true });
    rmSync(join(story.project.bin, 'tfauth'));

    await expectOnePass(story, 'apply', join(prefix, 'bin', 'tfauth'));
  },
);

async function copyCheckout(to) {
  const { stdout } = await execa({ cwd: ROOT })`git ls-files -z --cached --others --exclude-standard`;
  for (const file of stdout.split('\0').filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(to, file));
}

/** With them npm needs only the tarballs from its cache. Which metadata is there depends on how it was filled. */
async function addTarballUrls(lockFile) {
  const registry = (await execa`npm config get registry`).stdout.replace(/\/$/, '');
  const lock = JSON.parse(readFileSync(lockFile, 'utf8'));
  for (const [path, entry] of Object.entries(lock.packages).filter(([path]) => path)) {
    const name = entry.name ?? path.split('node_modules/').at(-1);
    entry.resolved ??= `${registry}/${name}/-/${name.split('/').at(-1)}-${entry.version}.tgz`;
  }
  writeFileSync(lockFile, JSON.stringify(lock));
}
