import { type Environment, firstSet } from '../../base/environment.ts';
import type { CommandLine } from '../../terraform/command-line/arguments.ts';
import { flagValue, isMultiUnit, readArguments } from '../flags.ts';
import { PATH_VARIABLES } from '../protocol.ts';
import { hasConfig } from '../route.ts';
import { askBinary, type Terragrunt } from './ask-binary.ts';
import { isPath, isTfauth } from './binary-attribute.ts';
import { detectBinarySupport } from './binary-support.ts';

/** How to get between Terragrunt and a `terraform_binary` that may be a path. */
export type Approach =
  /** Shims on the PATH are enough, with one of this name. */
  | { readonly kind: 'path'; readonly name?: string }
  /** Terragrunt is to call one shim for every unit, which runs what the unit configured. */
  | { readonly kind: 'switchboard'; readonly binaryResolver: BinaryResolver }
  | { readonly kind: 'none' };

const EVALUATION_FLAGS = /^(feature|experiment|auth-provider-cmd|iam-assume-role.*)$/;

export async function chooseApproach(
  installed: Omit<Terragrunt, 'flags'>,
  { args, env }: CommandLine,
  root: string,
  temporary: string | undefined,
): Promise<Approach> {
  const variables = installed.syntax === 'legacy' ? ['TERRAGRUNT_TFPATH'] : PATH_VARIABLES;
  if (flagValue(args, 'tf-path') ?? firstSet(env, ...variables)) return { kind: 'path' };
  const hasOtherFile = flagValue(args, 'config') ?? firstSet(env, 'TG_CONFIG', 'TERRAGRUNT_CONFIG');
  if (hasOtherFile || process.platform === 'win32') return { kind: 'none' };

  const flags = readArguments(args).flatMap(({ flag, words }) =>
    EVALUATION_FLAGS.test(flag?.modern ?? '') ? words : [],
  );
  const terragrunt = { ...installed, flags };
  const binaryResolver = new BinaryResolver((unit, unitEnv) => askBinary(terragrunt, unit, unitEnv), env);
  if (isMultiUnit(args, env)) {
    const support = await detectBinarySupport(terragrunt, env, temporary);
    if (support === 'heeds') return { kind: 'switchboard', binaryResolver };
    return { kind: support === 'ignores' ? 'path' : 'none' };
  }
  const name = await binaryResolver.programFor(root);
  if (name === undefined) return { kind: 'none' };
  return isPath(name) && !isTfauth(name) ? { kind: 'switchboard', binaryResolver } : { kind: 'path', name };
}

/** Knows each unit's program. Terragrunt is asked once for a unit, when that unit first calls. */
export class BinaryResolver {
  readonly #programs = new Map<string, Promise<string | undefined>>();
  #latest: string | undefined;

  constructor(
    private readonly ask: (unit: string, env: Environment) => Promise<string | undefined>,
    private readonly env: Environment,
  ) {}

  /** The unit's own environment has what `--auth-provider-cmd` gave, but may have a role that cannot be assumed twice. */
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
  async readerFor(unit: string, unitEnv: Environment): Promise<string | undefined> {
    return (await this.programFor(unit, unitEnv)) ?? this.#latest;
  }
}
