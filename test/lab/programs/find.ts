import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** Where this machine's PATH has a program. */
export function findOnPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter);
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export function findPackageManager(): string | undefined {
  const onPath = ['micromamba', 'mamba', 'conda'].map(findOnPath);
  // Their installers often define only a shell function, and these variables.
  return [...onPath, process.env.MAMBA_EXE, process.env.CONDA_EXE].find((path) => path && existsSync(path));
}
