import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { flag, withFlags } from '../command-line/arguments.ts';
import { whyNotOnDisk } from '../config/backend.ts';
import { dataFolder } from '../config/manifest.ts';
import { stateText } from '../state/index.ts';
import type { QueryContext } from './context.ts';

/** The folders in which Terraform's versions keep what `init` installed. */
const INSTALLED = ['modules', 'providers', 'plugins'];

/**
 * The console of OpenTofu, and of Terraform before 1.15, locks the state: it would fail during somebody's run, or
 * make that run fail. This points it at a private copy instead. Returns undefined if the state cannot be read.
 */
export async function withoutLock(context: QueryContext): Promise<QueryContext | undefined> {
  const { tool, folder, invocation, state, timeout = BACKEND_TIMEOUT } = context;
  const release = await tool.version();
  const takesNoLock = release?.flavour === 'terraform' && release.version >= 1015;
  if (takesNoLock || !mayCopyState(context)) return context;
  const text = state?.text ?? (await stateText(tool, invocation, folder, { timeout }));
  return text === undefined ? undefined : onCopyOf(text, context);
}

/** A state that is kept encrypted must not be written out, and a remote workspace has variables of its own. */
export function mayCopyState({ configuration, env }: QueryContext): boolean {
  const encrypts = configuration.root
    .blocks('terraform')
    .some(({ body }) => body.blocks('encryption').length > 0);
  return !env.TF_ENCRYPTION && !encrypts && !whyNotOnDisk(configuration, env, false);
}

/** Points the console at a private copy of the given state, which it is free to lock. */
export function onCopyOf(state: string, context: QueryContext): QueryContext {
  const copy = flag('state', context.scratch.write(`${randomUUID()}.tfstate`, state));
  const invocation = withFlags(context.invocation, copy);
  return { ...context, invocation, env: withLocalBackend(context), lockless: false };
}

/** Only the local backend heeds `-state`. Terraform takes the backend from its data folder if the hash there fits. */
function withLocalBackend({ folder, scratch, env }: QueryContext): Environment {
  const real = dataFolder(folder, env);
  const record = parseJson(readOptional(join(real, 'terraform.tfstate')));
  if (!isRecord(record) || !isRecord(record.backend) || record.backend.type === 'local') return env;
  const data = mkdtempSync(scratch.path('data-'));
  for (const name of INSTALLED.filter((each) => existsSync(join(real, each))))
    symlinkSync(join(real, name), join(data, name), 'junction');
  writeFileSync(join(data, 'environment'), readOptional(join(real, 'environment')));
  const config = { path: null, workspace_dir: scratch.path('workspaces') };
  const backend = { type: 'local', config, hash: record.backend.hash };
  writeFileSync(join(data, 'terraform.tfstate'), JSON.stringify({ ...record, backend }));
  return { ...env, TF_DATA_DIR: data };
}
