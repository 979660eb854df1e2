import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { packageRoot } from '../../base/assets.ts';
import { lazily } from '../../base/cached.ts';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolveUserPath } from '../../base/files/paths.ts';
import { isRecord } from '../../base/json.ts';
import { cloudOf } from '../../clouds/registry.ts';
import type { BrokerServer } from '../../live/broker/server.ts';
import { SHELL } from '../../live/protocol.ts';
import { PROGRAMS } from '../../live/tools/command-line.ts';
import type { ToolServer } from '../../live/tools/server.ts';
import { tokensIn } from '../../live/tools/tokens-in.ts';
import { flagsNamed, type Invocation } from '../../terraform/command-line/arguments.ts';
import { isPlainFile } from '../../terraform/command-line/named-files.ts';
import { parseConfiguration, type Sources } from '../../terraform/config/index.ts';
import { findProgram, withPathPrefix } from '../../terraform/process/binary.ts';
import type { Run } from '../context.ts';
import { inputsOf } from './inputs.ts';
import { flavourOf, type LoadedConfiguration } from './read-configuration.ts';

const NAMED_KUBECONFIG = /(?:--kubeconfig[= ]|\bKUBECONFIG"?\s*[=:])[\s"'\\]*([\w~./-]+)/g;

export interface ToolShims {
  readonly env: Environment;
  close(): Promise<void>;
}

/**
 * Puts shims of kubectl and helm on Terraform's PATH, where those are installed. The rest loads at their first call.
 */
export function shimTools(
  run: Run,
  invocation: Invocation,
  loaded: LoadedConfiguration & { readonly sources: Sources },
  server: BrokerServer,
  env: Environment,
): ToolShims | undefined {
  const folders = shimFolders(env);
  if (folders.length === 0) return undefined;
  const { sources, plan } = loaded;
  let tools: ToolServer | undefined;
  const start = lazily(async () => {
    const { ToolServer } = await import('../../live/tools/server.ts');
    const query = async () => {
      const { TerraformQuery } = await import('../../terraform/query/index.ts');
      const configuration =
        loaded.configuration ?? (await parseConfiguration(sources, await flavourOf(run, sources)));
      // Terraform holds the state's lock by now.
      return new TerraformQuery({ ...run, env, invocation, configuration, plan, lockless: true });
    };
    const inputs = lazily(() => [
      ...inputsOf(run, invocation, sources).files.values(),
      ...flagsNamed(invocation, 'var').map(({ value = '' }) => value),
      ...Object.entries(env).flatMap(([name, value = '']) => (name.startsWith('TF_VAR_') ? [value] : [])),
      Buffer.from(plan?.archive?.tfplan ?? []).toString('latin1'),
    ]);
    tools = new ToolServer({ ...run, env, query, inputs });
    return tools;
  });
  server.intercept((message) => {
    if (!isRecord(message)) return undefined;
    return message.call
      ? start().then((it) => it.prepare(message.call))
      : tools?.answer(message.spec, message.env);
  });

  identifyTokens(run, env, sources).catch(() => {});
  return { env: withPathPrefix(env, ...folders), close: async () => tools?.close() };
}

function shimFolders(env: Environment): string[] {
  if (process.platform === 'win32' || !existsSync(SHELL)) return [];
  // dash drops variables such as `a-b`, and bash warns of a locale that is not installed.
  const shell = existsSync('/bin/bash') && /^(C(\.UTF-?8)?|POSIX|)$/i.test(env.LC_ALL ?? '') ? 'bash' : 'sh';
  return PROGRAMS.flatMap((program) => {
    const folder = join(packageRoot, 'dist', 'shims', `${program}-${shell}`);
    const isUsable = !folder.includes(delimiter) && findProgram(join(folder, program), env);
    return isUsable && findProgram(program, env) ? [folder] : [];
  });
}

/** Finds the tokens in the usual kubeconfig, in those that a command names by a fixed path, and in variables. */
async function identifyTokens(run: Run, env: Environment, { modules }: Sources): Promise<void> {
  const texts = modules.flatMap(({ files }) => files.map(({ text }) => text));
  const named = texts.flatMap((text) => Array.from(text.matchAll(NAMED_KUBECONFIG), ([, path = '']) => path));
  const kubeconfigs = [...new Set([env.KUBECONFIG || '~/.kube/config', ...named])]
    .map((list) =>
      list
        .split(delimiter)
        .map((path) => resolveUserPath(path, run.folder, env))
        .filter(isPlainFile),
    )
    .filter((paths) => paths.some((path) => tokensIn(readOptional(path)).length > 0));
  const tokens = Object.values(env).filter((value): value is string => cloudOf(value) !== undefined);
  if (kubeconfigs.length + tokens.length === 0) return;
  const { identifyEarly } = await import('../../live/tools/identify-early.ts');
  await identifyEarly(run.broker.minter, { ...run, env }, kubeconfigs, tokens);
}
