import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DEFAULT_SETTINGS } from '../../../src/base/settings/index.ts';
import { overridesFor } from '../../../src/live/protection/index.ts';
import { possibleProtections } from '../../../src/run/prepare/protections.ts';
import { parseConfiguration, readSources } from '../../../src/terraform/config/index.ts';

/** What a run decides in a folder with these files. The folder is its home too, and holds its private files. */
export async function protectIn(folder: string, files, { env = {}, clusters = [] } = {}) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  mkdirSync(join(folder, 'private'), { recursive: true });
  const run = { scratch: { path: (name) => join(folder, 'private', name) } };
  const configuration = await parseConfiguration(readSources(folder, {}), 'terraform');
  const online = { run, clusters, isRunning: true, evaluate: async () => [] };
  const inputs = { configuration, folder, env: { HOME: folder, ...env }, settings: DEFAULT_SETTINGS, online };
  const protections = await possibleProtections(inputs);
  const text = overridesFor(protections)
    .map((override) => override.text)
    .join('');
  return { protections, text, decisions: protections.map(({ kind, reason }) => `${kind}: ${reason}`) };
}
