// The file that holds a release's state entry until `tfauth restore` can put it back.
import { join } from 'node:path';
import * as z from 'zod/mini';
import { TfauthError } from '../../../base/errors.ts';
import { exactJson, parseExactJson } from '../../../base/exact-json.ts';
import { readOptional } from '../../../base/files/index.ts';
import { flagValue } from '../../../terraform/command-line/arguments.ts';
import { dataFolder } from '../../../terraform/config/manifest.ts';
import { keepPrivately } from '../../../terraform/private-file.ts';
import { type Entries, entriesSchema } from '../../../terraform/state/entries.ts';
import type { StateLocation } from '../../../terraform/state/write.ts';

const fileSchema = z.object({
  version: z.literal(1),
  binary: z.string(),
  folder: z.string(),
  stateFile: z.optional(z.string()),
  /** The variables that choose the state. */
  env: z.object({ TF_DATA_DIR: z.optional(z.string()), TF_WORKSPACE: z.optional(z.string()) }),
  entries: entriesSchema,
});

type RecoveryFile = z.output<typeof fileSchema>;

/** Writes the entries to a file for `tfauth restore`. */
export function writeRecoveryFile(
  { tool, invocation, folder, env }: StateLocation,
  entries: Entries,
): string {
  const data = dataFolder(folder, env);
  const workspace = env.TF_WORKSPACE || readOptional(join(data, 'environment')).trim() || undefined;
  const kept: RecoveryFile = {
    version: 1,
    binary: tool.binary,
    folder,
    stateFile: flagValue(invocation, 'state'),
    env: { TF_DATA_DIR: env.TF_DATA_DIR, TF_WORKSPACE: workspace },
    entries,
  };
  return keepPrivately({ folder, env }, { name: 'helm-releases', ending: '.json', text: exactJson(kept) });
}

export function readRecoveryFile(path: string): RecoveryFile {
  const kept = fileSchema.safeParse(parseExactJson(readOptional(path))).data;
  if (kept) return kept;
  throw new TfauthError(
    `${path} is missing, or is not a file in which tfauth kept Helm releases. Give the file that the failed run named.`,
  );
}
