import { randomUUID } from 'node:crypto';
import { existsSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import type { Run } from '../../run/context.ts';
import { flag, withFlags } from '../command-line/arguments.ts';
import { whyNotOnDisk } from '../config/backend.ts';
import { dataFolder } from '../config/manifest.ts';
import { stateText } from '../state/index.ts';
import type { Evaluator } from './console.ts';
import { evaluatorFor } from './evaluator.ts';
import type { QueryContext } from './index.ts';

/** Where each version keeps what `init` installed. */
const INSTALLED = ['modules', 'providers', 'plugins'];

/**
 * The console of OpenTofu, and of Terraform before 1.15, locks the state: it would fail during somebody's run, or
 * make that run fail. It is given a private copy instead.
 */
export async function locklessEvaluator(run: Run, context: QueryContext, state?: string): Promise<Evaluator> {
  const { invocation, plan, env, timeout } = context;
  const release = await run.tool.version();
  const takesNoLock = release?.flavour === 'terraform' && release.version >= 1015;
  if (takesNoLock || !mayCopyState(context)) return evaluatorFor(run, invocation, plan, env);
  const text = state ?? (await stateText(run.tool, invocation, run.folder, { timeout }));
  return text === undefined ? async () => [] : evaluatorOn(text, run, context);
}

/** A state that is kept encrypted must not be written out, and a remote workspace has variables of its own. */
export function mayCopyState({ configuration, env }: QueryContext): boolean {
  const encrypts = configuration.root
    .blocks('terraform')
    .some(({ body }) => body.blocks('encryption').length > 0);
  return !env.TF_ENCRYPTION && !encrypts && !whyNotOnDisk(configuration, env, false);
}

/** Evaluates on a private copy of the given state. */
export function evaluatorOn(state: string, run: Run, { invocation, plan, env }: QueryContext): Evaluator {
  const copy = flag('state', run.scratch.write(`${randomUUID()}.tfstate`, state));
  return evaluatorFor(run, withFlags(invocation, copy), plan, withLocalBackend(run, env));
}

/** Only the local backend heeds `-state`. Terraform takes the backend from its data folder if the hash there fits. */
function withLocalBackend({ folder, scratch }: Run, env: Environment): Environment {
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
