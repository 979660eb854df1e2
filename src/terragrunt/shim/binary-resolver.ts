import { mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { packageRoot } from '../../base/assets.ts';
import { type Environment, firstSet } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { TempFolder } from '../../base/files/temp-folder.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import type { CommandLine } from '../../terraform/command-line/arguments.ts';
import { withPathPrefix } from '../../terraform/process/binary.ts';
import { captureChild } from '../../terraform/process/capture.ts';
import type { SignalRelay } from '../../terraform/process/signals.ts';
import { flagValue, isMultiUnit, readArguments } from '../flags.ts';
import { PATH_VARIABLES } from '../protocol.ts';
import { hasConfig } from '../route.ts';
import { type Syntax, translate } from '../translate.ts';
import { isPath, isTfauth } from './binary-attribute.ts';

/** How to intercept Terragrunt's calls to a `terraform_binary` that may be a path. */
export type Interception =
  /** Shims on the PATH are enough. `name` is one more program that needs a shim. */
  | { readonly kind: 'path'; readonly name?: string }
  /** Terragrunt is to call one shim for every unit, which runs what the unit configured. */
  | { readonly kind: 'per-unit'; readonly resolver: BinaryResolver }
  | { readonly kind: 'none' };

const EVALUATION_FLAGS = /^(feature|experiment|auth-provider-cmd|iam-assume-role.*)$/;

export async function chooseInterception(
  installed: Omit<Terragrunt, 'flags'>,
  { args, env }: CommandLine,
  root: string,
  temporary: string | undefined,
): Promise<Interception> {
  const variables = installed.syntax === 'legacy' ? ['TERRAGRUNT_TFPATH'] : PATH_VARIABLES;
  if (flagValue(args, 'tf-path') ?? firstSet(env, ...variables)) return { kind: 'path' };
  const hasOtherFile = flagValue(args, 'config') ?? firstSet(env, 'TG_CONFIG', 'TERRAGRUNT_CONFIG');
  if (hasOtherFile || process.platform === 'win32') return { kind: 'none' };

  const flags = readArguments(args).flatMap(({ flag, words }) =>
    EVALUATION_FLAGS.test(flag?.modern ?? '') ? words : [],
  );
  const terragrunt = { ...installed, flags };
  const resolver = new BinaryResolver((unit, unitEnv) => askBinary(terragrunt, unit, unitEnv), env);
  if (isMultiUnit(args, env)) {
    const support = await detectBinarySupport(terragrunt, env, temporary);
    if (support === 'honoured') return { kind: 'per-unit', resolver };
    return { kind: support === 'ignored' ? 'path' : 'none' };
  }
  const name = await resolver.programFor(root);
  if (name === undefined) return { kind: 'none' };
  return isPath(name) && !isTfauth(name) ? { kind: 'per-unit', resolver } : { kind: 'path', name };
}

/** Knows each unit's program. Terragrunt is asked once for a unit, when that unit first calls. */
export class BinaryResolver {
  readonly #programs = new Map<string, Promise<string | undefined>>();
  #latest: string | undefined;

  constructor(
    private readonly ask: (unit: string, env: Environment) => Promise<string | undefined>,
    private readonly env: Environment,
  ) {}

  /** Tries the unit's environment, for what `--auth-provider-cmd` gave, then the user's: a role may not assume itself. */
  async programFor(unit: string, unitEnv?: Environment): Promise<string | undefined> {
    if (!hasConfig(unit)) return undefined;
    const ask = async () => (unitEnv && (await this.ask(unit, unitEnv))) ?? this.ask(unit, this.env);
    const asked = this.#programs.get(unit) ?? ask();
    this.#programs.set(unit, asked);
    const program = await asked;
    this.#latest = program ?? this.#latest;
    return program;
  }

  /** Terragrunt reads a dependency's outputs with the program of the unit that wants them, if it knows no better. */
  async outputReaderFor(unit: string, unitEnv: Environment): Promise<string | undefined> {
    return (await this.programFor(unit, unitEnv)) ?? this.#latest;
  }
}

/** `unclear` means that Terragrunt honours the attribute, but tfauth cannot learn the value for each unit. */
type BinarySupport = 'honoured' | 'ignored' | 'unclear';

/**
 * What this Terragrunt does with `terraform_binary` when it runs many units; 1.0 ignores it. Some builds have no
 * version number, so this runs an empty stack with a stub terraform that logs its calls.
 */
async function detectBinarySupport(
  terragrunt: Terragrunt,
  given: Environment,
  parent?: string,
): Promise<BinarySupport> {
  const scratch = new TempFolder(parent);
  try {
    const callLog = scratch.write('calls', '');
    const folder = realpathSync(dirname(callLog));
    const [stack, unit, broken] = [join(folder, 'stack'), join(folder, 'stack/unit'), join(folder, 'broken')];
    for (const each of [unit, broken]) mkdirSync(each, { recursive: true });
    for (const name of ['terraform', 'tofu', 'configured'])
      symlinkSync(join(packageRoot, 'bin', 'shim', 'stub-terraform'), join(folder, name));
    const configured = join(folder, 'configured');
    const attribute = `terraform_binary = ${JSON.stringify(configured)}\n`;
    writeFileSync(join(unit, 'main.tf'), '');
    writeFileSync(join(unit, 'terragrunt.hcl'), attribute);
    // Terragrunt must answer without evaluating inputs: they need dependencies, which may not be applied yet.
    writeFileSync(join(broken, 'terragrunt.hcl'), `${attribute}inputs = file("missing")\n`);

    const neutral = Object.entries(given).filter(([name]) => !/^(TG|TERRAGRUNT)_/.test(name));
    const env = { ...withPathPrefix(Object.fromEntries(neutral), folder), TFAUTH_CALL_LOG: callLog };
    const bare = { ...terragrunt, flags: [] };
    const typed = ['run-all', 'plan', '--terragrunt-non-interactive', '--terragrunt-working-dir', stack];
    await captureChild({ ...terragrunt, args: translate(typed, terragrunt.syntax), env });
    const calls = readOptional(callLog).split('\n');
    if (calls.some((call) => /^(terraform|tofu) plan /.test(call))) return 'ignored';

    // A shim knows the unit only by the folder that it is called in.
    const made = calls.filter((call) => call.startsWith('configured '));
    const isClear = made.length > 0 && made.every((call) => call.includes(` ${unit}`));
    return isClear && (await askBinary(bare, broken, env)) === configured ? 'honoured' : 'unclear';
  } finally {
    scratch.remove();
  }
}

interface Terragrunt {
  readonly binary: string;
  readonly syntax: Syntax;
  readonly relay: SignalRelay;
  /** The user's flags on which the value of `terraform_binary` may depend. */
  readonly flags: readonly string[];
}

/** These would make Terragrunt run more units than the one asked about, or change the log that has the answer. */
const IGNORED_VARIABLES =
  /^(TG|TERRAGRUNT)_(ALL$|GRAPH|FILTER|LOG_|JSON_LOG|PROVIDER_CACHE|REPORT_|TF_FORWARD|WORKING_DIR$)/;

/**
 * The program that Terragrunt would call for a unit, or undefined when it does not say. `render --json` would
 * read every dependency's state to tell; these commands evaluate only locals and includes.
 */
async function askBinary(
  terragrunt: Terragrunt,
  unit: string,
  given: Environment,
): Promise<string | undefined> {
  const env = Object.fromEntries(Object.entries(given).filter(([name]) => !IGNORED_VARIABLES.test(name)));
  if (terragrunt.syntax === 'modern') return fromLog(terragrunt, unit, env);
  // An open quote fails the version call, which ends the command early. Locals that need Terraform fail too.
  return (await fromInfo(terragrunt, unit, { ...env, TF_CLI_ARGS: "'" })) ?? fromInfo(terragrunt, unit, env);
}

/** Reads the program from the debug log, because `info print` names only the default on 1.0. */
async function fromLog(terragrunt: Terragrunt, unit: string, env: Environment) {
  const log = ['--log-level=debug', '--log-format=json', '--log-show-abs-paths'];
  const args = ['run', `--working-dir=${unit}`, ...log, ...terragrunt.flags, '--', 'version'];
  const { exitCode, stderr } = await captureChild({ ...terragrunt, args, env });
  const programs = stderr.split('\n').flatMap((line) => {
    const entry = parseJson(line);
    return (isRecord(entry) && /^Running command: (.+) version$/.exec(String(entry.msg))?.[1]) || [];
  });
  return exitCode === 0 ? programs.at(-1) : undefined;
}

async function fromInfo(terragrunt: Terragrunt, unit: string, env: Environment) {
  const log = ['--terragrunt-log-level', 'debug'];
  const args = ['terragrunt-info', '--terragrunt-working-dir', unit, ...log, ...terragrunt.flags];
  const { stdout, stderr } = await captureChild({ ...terragrunt, args, env });
  const info = parseJson(stdout.slice(stdout.lastIndexOf('{\n')));
  const program = isRecord(info) ? info.TerraformBinary : undefined;
  if (typeof program !== 'string') return undefined;
  // `terragrunt-info` also names the default when it could not evaluate the unit.
  const wasEvaluated =
    /Running command: (terraform|tofu) --?version/.test(stderr) && !stderr.includes('Error in function call');
  return wasEvaluated || !['terraform', 'tofu'].includes(program) ? program : undefined;
}
