import { cached } from '../../base/cached.ts';
import { TfauthError } from '../../base/errors.ts';
import { redact } from '../../base/redact.ts';
import type { Reporter } from '../../base/reporter.ts';
import type { PluginReply, PluginRequest } from '../protocol.ts';
import { LOGINS } from '../stand-ins/index.ts';
import { commandOf, describeStandIn, type Program, tokenProgramOf } from '../stand-ins/programs.ts';
import type { CachedToken, Minter, Target } from './minter.ts';

type Process = Pick<PluginRequest, 'env' | 'cwd'>;

const reported = new WeakMap<Reporter, Set<string>>();

/** Answers a call to a missing program. A failure is reported here too, as Terraform hides what a plugin prints. */
export async function answerStandIn(
  request: PluginRequest,
  minter: Minter,
  reporter: Reporter,
): Promise<PluginReply> {
  const { standIn = [] } = request;
  const program = tokenProgramOf(standIn);
  if (!program) return { error: `${standIn[0]} was not found`, killProvider: false };
  const said = cached(reported, reporter, () => new Set<string>());
  const isNew = (message: string) => !said.has(message) && said.add(message);
  try {
    const { target, token, validUntil } = await mintInPlaceOf(program, standIn.slice(1), request, minter);
    if (isNew(program)) reporter.note(describeStandIn(program));
    return { token, renewAt: minter.timing(target.cloud).renewAt(validUntil, Date.now()) };
  } catch (error) {
    if (!(error instanceof TfauthError)) throw error;
    if (isNew(error.message)) reporter.error(error.message);
    return { error: redact(error.message), killProvider: false };
  }
}

/** Gets the token that the program would have printed. While the cloud gives no new one, the last serves. */
export async function mintInPlaceOf(
  program: Program,
  args: readonly string[],
  process: Process,
  minter: Minter,
): Promise<CachedToken & { readonly target: Target }> {
  const target = targetOf(program, args, process);
  try {
    return { ...(await minter.obtain(target)), target };
  } catch (error) {
    const last = minter.cached(target);
    if (last && last.validUntil - Date.now() > minter.timing(target.cloud).pause) return { ...last, target };
    if (!(error instanceof TfauthError)) throw error;
    throw new TfauthError(`${failure(program)}: ${error.message}`, { cause: error });
  }
}

function targetOf(program: Program, args: readonly string[], { env, cwd }: Process): Target {
  try {
    const { cloud, cluster, ...identity } = LOGINS[program](args, env);
    return { cloud, cluster, identity: { ...identity, cwd } };
  } catch (error) {
    if (!(error instanceof TfauthError)) throw error;
    throw new TfauthError(`${failure(program)}: ${error.message}. Change the call, or install ${program}.`);
  }
}

function failure(program: Program): string {
  return `${program} is not installed, and tfauth cannot answer for \`${commandOf(program)}\``;
}
