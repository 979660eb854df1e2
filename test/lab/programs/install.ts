import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { until } from '../until.ts';
import { findPackageManager } from './find.ts';
import { SETS, type SetName } from './sets.ts';

export class NoPackageManager extends Error {
  constructor() {
    super(
      'The lab installs Terraform and Kubernetes from conda-forge, and found no micromamba, mamba or conda. ' +
        'Install one, for example with "brew install micromamba" or as described at ' +
        'https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html',
    );
  }
}

/** The conda prefix that holds a set, installing it first if need be. */
export async function install(set: SetName): Promise<string> {
  const prefix = prefixOf(set);
  if (existsSync(prefix)) return prefix;
  const manager = findPackageManager();
  if (!manager) throw new NoPackageManager();

  mkdirSync(cacheFolder(), { recursive: true });
  const lock = join(cacheFolder(), 'install.lock');
  await until(() => tryLock(lock));
  try {
    if (!existsSync(prefix)) await create(manager, SETS[set], prefix);
  } finally {
    rmSync(lock, { force: true });
  }
  return prefix;
}

export function isInstalled(set: SetName): boolean {
  return existsSync(prefixOf(set));
}

export function cacheFolder(): string {
  const { TFAUTH_LAB_CACHE, XDG_CACHE_HOME } = process.env;
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return resolve(TFAUTH_LAB_CACHE || join(XDG_CACHE_HOME || usual, 'tfauth-lab'));
}

function prefixOf(set: SetName): string {
  const pins = createHash('sha256').update(SETS[set].join()).digest('hex').slice(0, 8);
  return join(cacheFolder(), `${set}-${pins}`);
}

/** A conda prefix cannot be moved, so it is published by a link: nobody ever sees half of one. */
async function create(manager: string, packages: readonly string[], prefix: string): Promise<void> {
  const folder = `${prefix}.${randomBytes(4).toString('hex')}`;
  const options = ['--yes', '--quiet', '--prefix', folder, '--override-channels', '--channel', 'conda-forge'];
  try {
    await execa(manager, ['create', ...options, ...packages], {
      stdin: 'ignore',
      env: { CONDA_PKGS_DIRS: join(cacheFolder(), 'packages') },
    });
    rmSync(prefix, { force: true });
    symlinkSync(folder, prefix);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
}

/** The lock is a link to its holder's process id, so it is taken and signed in one step. */
function tryLock(lock: string): boolean {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') rmSync(lock, { force: true });
  }
  return false;
}
