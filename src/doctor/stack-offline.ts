import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Environment } from '../base/environment.ts';
import { TfauthError } from '../base/errors.ts';
import type { Options } from '../base/settings/index.ts';
import { loadSettings } from '../base/settings/load.ts';
import { foldersBelow } from '../terragrunt/folders.ts';
import { hasConfig } from '../terragrunt/route.ts';
import { readUnitSources, UNIT_FILE } from '../terragrunt/unit-files.ts';
import { checkOffline, offlineFlavour } from './offline.ts';
import { type DoctorReport, joinReports, unknownPart } from './render.ts';

/** The folders at or below this one that Terragrunt has a file in. */
export function configuredFolders(root: string): string[] {
  return [...foldersBelow(root)].filter(hasConfig).sort();
}

/** What the files of each unit say, by the unit's path. A unit that cannot be read does not hide the others. */
export async function checkStackOffline(
  root: string,
  options: Options,
  env: Environment,
): Promise<Map<string, DoctorReport>> {
  const reports = new Map<string, DoctorReport>();
  const included = new Set<string>();
  const pathOf = (folder: string) => relative(root, folder).replaceAll('\\', '/') || '.';
  for (const folder of configuredFolders(root)) {
    const unit = pathOf(folder);
    if (!existsSync(join(folder, UNIT_FILE))) {
      if (!existsSync(join(folder, '.terragrunt-stack')))
        reports.set(unit, unknownPart(unit, `what it holds, since it has no ${UNIT_FILE}`));
      continue;
    }
    const settings = await loadSettings(options, folder);
    try {
      const { sources, includes, gaps, folder: module } = await readUnitSources(folder, env);
      for (const path of includes) if (path.endsWith(UNIT_FILE)) included.add(pathOf(join(path, '..')));
      const offline = await checkOffline(sources, offlineFlavour(sources, options.binary), {
        folder: module,
        unit,
        env,
        settings,
      });
      reports.set(unit, joinReports([offline, ...gaps.map((gap) => unknownPart(unit, gap))]));
    } catch (error) {
      if (!(error instanceof TfauthError)) throw error;
      reports.set(unit, unknownPart(unit, error.message));
    }
  }
  // A file that others include is not a unit.
  for (const path of included) reports.delete(path);
  return reports;
}
