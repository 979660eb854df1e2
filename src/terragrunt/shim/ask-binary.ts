import type { Environment } from '../../base/environment.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import { captureChild } from '../../terraform/process/capture.ts';
import type { SignalRelay } from '../../terraform/process/signals.ts';
import type { Syntax } from '../translate.ts';

export interface Terragrunt {
  readonly binary: string;
  readonly syntax: Syntax;
  readonly relay: SignalRelay;
  /** Those of the user's flags that an expression may depend on. */
  readonly flags: readonly string[];
}

/** These would widen the question, or reshape the log that answers it. */
const DISTRACTIONS =
  /^(TG|TERRAGRUNT)_(ALL$|GRAPH|FILTER|LOG_|JSON_LOG|PROVIDER_CACHE|REPORT_|TF_FORWARD|WORKING_DIR$)/;

/**
 * The program that Terragrunt would call for a unit, or undefined when it does not say. `render --json` would
 * read every dependency's state to tell; these commands evaluate only locals and includes.
 */
export async function askBinary(
  terragrunt: Terragrunt,
  unit: string,
  given: Environment,
): Promise<string | undefined> {
  const env = Object.fromEntries(Object.entries(given).filter(([name]) => !DISTRACTIONS.test(name)));
  if (terragrunt.syntax === 'modern') return fromLog(terragrunt, unit, env);
  // An open quote fails the version call, which ends the command early. Locals that need Terraform fail too.
  return (await fromInfo(terragrunt, unit, { ...env, TF_CLI_ARGS: "'" })) ?? fromInfo(terragrunt, unit, env);
}

export function capture({ binary, relay }: Terragrunt, args: readonly string[], env: Environment) {
  return captureChild({ binary, args, env, relay });
}

/** `info print` would name the default, on 1.0. */
async function fromLog(terragrunt: Terragrunt, unit: string, env: Environment) {
  const log = ['--log-level=debug', '--log-format=json', '--log-show-abs-paths'];
  const args = ['run', `--working-dir=${unit}`, ...log, ...terragrunt.flags, '--', 'version'];
  const { exitCode, stderr } = await capture(terragrunt, args, env);
  const programs = stderr.split('\n').flatMap((line) => {
    const entry = parseJson(line);
    return (isRecord(entry) && /^Running command: (.+) version$/.exec(String(entry.msg))?.[1]) || [];
  });
  return exitCode === 0 ? programs.at(-1) : undefined;
}

async function fromInfo(terragrunt: Terragrunt, unit: string, env: Environment) {
  const args = ['terragrunt-info', '--terragrunt-working-dir', unit, '--terragrunt-log-level', 'debug'];
  const { stdout, stderr } = await capture(terragrunt, [...args, ...terragrunt.flags], env);
  const info = parseJson(stdout.slice(stdout.lastIndexOf('{\n')));
  const program = isRecord(info) ? info.TerraformBinary : undefined;
  if (typeof program !== 'string') return undefined;
  // It also names the default when it could not evaluate the unit.
  const wasEvaluated =
    /Running command: (terraform|tofu) --?version/.test(stderr) && !stderr.includes('Error in function call');
  return wasEvaluated || !['terraform', 'tofu'].includes(program) ? program : undefined;
}
