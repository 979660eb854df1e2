import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { packageRoot } from '../../base/assets.ts';
import { lazily } from '../../base/cached.ts';
import type { Environment } from '../../base/environment.ts';
import { readOptional } from '../../base/files/index.ts';
import { homeFolder, resolvePath } from '../../base/files/paths.ts';
import { isRecord } from '../../base/json.ts';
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

export interface ToolShims {
  readonly env: Environment;
  close(): Promise<void>;
}

/**
 * Puts shims of kubectl and helm on Terraform's PATH, where those are installed. All else waits for their first call.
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

  const kubeconfigs = usualKubeconfigs(run.folder, env, sources);
  if (kubeconfigs.some(({ text }) => tokensIn(text).length > 0)) {
    const call = {
      program: 'kubectl',
      command: '',
      options: {},
      pid: 0,
      env,
      cwd: run.folder,
      kubeconfigs,
    } as const;
    start()
      .then((it) => it.identify(call))
      .catch(() => {});
  }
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

/** The kubeconfig of a call with no flags, if the configuration is seen to make any call. */
function usualKubeconfigs(folder: string, env: Environment, { modules }: Sources) {
  const paths = (env.KUBECONFIG || join(homeFolder(env), '.kube', 'config')).split(delimiter);
  const files = paths.map((path) => resolvePath(folder, path)).filter(isPlainFile);
  const calls = ({ text }: { text: string }) => /\b(kubectl|helm)( |",)/.test(text);
  if (files.length === 0 || !modules.some((module) => module.files.some(calls))) return [];
  return files.map((path) => ({ path, text: readOptional(path), isPiped: false }));
}
