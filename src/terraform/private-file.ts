import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { dataFolder } from './config/manifest.ts';
import type { StateLocation } from './state/write.ts';

/** Keeps text that may hold secrets in a new private file, in the data folder since git ignores that. */
export function keepPrivately(
  { folder, env }: Pick<StateLocation, 'folder' | 'env'>,
  { name, ending, text }: Readonly<Record<'name' | 'ending' | 'text', string>>,
): string {
  const file = `${name}-${new Date().toISOString().replace(/[-:.]/g, '')}-${process.pid}${ending}`;
  const writeIn = (parent: string) => {
    mkdirSync(parent, { recursive: true });
    writeFileSync(join(parent, file), text, { mode: 0o600, flag: 'wx' });
    return join(parent, file);
  };
  try {
    return writeIn(dataFolder(folder, env));
  } catch {
    return writeIn(tmpdir());
  }
}
