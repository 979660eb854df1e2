import { statSync } from 'node:fs';
import { messageOf } from '../../base/errors.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { hasAmbientToken } from '../../live/kubeconfig/gate.ts';
import { withoutOverrides } from '../../live/protection/index.ts';
import { mayHaveKubernetesBlocks } from '../../live/providers/blocks.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import {
  type Configuration,
  parseConfiguration,
  readSources,
  type Sources,
} from '../../terraform/config/index.ts';
import type { SavedPlan } from '../../terraform/plan/saved-plan.ts';
import type { Flavour } from '../../terraform/version.ts';
import type { Run } from '../context.ts';

/** What a command works on: the folder's configuration, or a saved plan's own copy of it. */
export interface LoadedConfiguration {
  readonly sources: Sources | undefined;
  /** Undefined when there is no Kubernetes provider to read it for. */
  readonly configuration: Configuration | undefined;
  readonly plan: SavedPlan | undefined;
  /** Why tfauth could not read the configuration or the plan. */
  readonly problem: string | undefined;
}

export async function loadConfiguration(run: Run, invocation: Invocation): Promise<LoadedConfiguration> {
  const operand = operandOf(run, invocation);
  let plan: SavedPlan | undefined =
    operand?.isFolder === false ? { path: operand.path, archive: undefined } : undefined;
  let problem: string | undefined;
  let sources: Sources | undefined;
  try {
    if (plan) {
      const { EncryptedPlan, planSources, readPlan } = await import('../../terraform/plan/archive.ts');
      try {
        const archive = readPlan(plan.path);
        sources = planSources(archive, run.folder);
        plan = { ...plan, archive };
      } catch (error) {
        plan = { ...plan, isEncrypted: error instanceof EncryptedPlan };
        problem = plan.isEncrypted
          ? `the plan ${invocation.operands[0]} is encrypted, so it has live credentials only if it was made with --live`
          : `cannot open the plan ${invocation.operands[0]}: ${messageOf(error)}`;
      }
    }
    // An encrypted plan may carry an override, whose plugin needs what the folder's files say.
    sources = withoutOverrides(
      sources ?? readSources(operand?.isFolder ? operand.path : run.folder, run.env),
    );
    const needed =
      mayHaveKubernetesBlocks(sources) ||
      hasAmbientToken(sources, run.folder, run.env) ||
      run.settings.clusters.length > 0;
    const configuration = needed
      ? await parseConfiguration(sources, await flavourOf(run, sources))
      : undefined;
    return { sources, configuration, plan, problem };
  } catch (error) {
    return { sources, configuration: undefined, plan, problem: problem ?? messageOf(error) };
  }
}

/** The operand is a plan for `apply` or, before Terraform 0.15, the configuration's folder. */
function operandOf({ folder }: Run, { command, operands }: Invocation) {
  const [operand] = operands;
  if (command === 'import' || command === 'test' || operand === undefined) return undefined;
  const path = resolvePath(folder, operand);
  try {
    return { path, isFolder: statSync(path).isDirectory() };
  } catch {
    return { path, isFolder: false };
  }
}

/** Terraform and OpenTofu load other files only if some end in `.tofu`. Then the binary is asked which it is. */
export async function flavourOf({ tool }: Pick<Run, 'tool'>, { modules }: Sources): Promise<Flavour> {
  const matters = modules.some(({ files }) => files.some(({ name }) => /\.tofu(\.json)?$/.test(name)));
  return (matters && (await tool.version())?.flavour) || 'terraform';
}
