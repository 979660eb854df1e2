import type { Environment } from '../../base/environment.ts';
import { codeOf, messageOf } from '../../base/errors.ts';
import type { BrokerServer } from '../../live/broker/server.ts';
import { withStandIns } from '../../live/stand-ins/path.ts';
import { mayHaveTokenUses, mayRunExecPlugins, mayRunPrograms } from '../../live/uses/gate.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import { parseConfiguration } from '../../terraform/config/index.ts';
import type { Run } from '../context.ts';
import { attendToLogins } from '../logins/index.ts';
import { logInToEntries } from './entries.ts';
import { type InstalledOverrides, installOverrides, reportUnprotected } from './install-overrides.ts';
import { LIVE_IS_OFF } from './protections.ts';
import { flavourOf, type LoadedConfiguration, loadConfiguration } from './read-configuration.ts';
import type { ToolShims } from './tools.ts';

/** All that is set up for one Terraform command. */
export interface PreparedRun {
  readonly invocation: Invocation;
  readonly loaded: LoadedConfiguration;
  readonly overrides: InstalledOverrides;
  readonly env: Environment;
  /** Why the override is left out, if an earlier attempt had to drop it. */
  readonly withoutOverride: string | undefined;
  /** Safe to call twice. */
  close(): Promise<void>;
}

/** Reads the configuration, puts tokens in the environment, starts the broker and puts the overrides in place. */
export async function prepareRun(
  run: Run,
  invocation: Invocation,
  withoutOverride?: string,
  /** Adds to the configuration, as a run that plans with stored hosts does. */
  amend: (loaded: LoadedConfiguration) => Promise<LoadedConfiguration> = async (loaded) => loaded,
): Promise<PreparedRun> {
  const loaded = await amend(await loadConfiguration(run, invocation));
  await attendToLogins(run, invocation, loaded);
  const entries = await logInToEntries(run, loaded);
  let env = { ...run.env, ...entries.env };
  await warnOfUses(run, loaded, env);
  let disabledReason = withoutOverride ?? (run.settings.live === false ? LIVE_IS_OFF : undefined);
  let server: BrokerServer | undefined;
  let tools: ToolShims | undefined;
  // The server starts even with no override: a plan, a kubeconfig or another run's override may call the plugin.
  const needsPlugin = loaded.configuration || loaded.plan;
  const programs = loaded.sources && mayRunPrograms(loaded.sources) ? loaded.sources : undefined;
  if (needsPlugin || (loaded.sources && mayRunExecPlugins(loaded.sources))) {
    try {
      server = await (await import('../../live/broker/server.ts')).startBrokerServer(run.broker);
      env = withStandIns(server.environment(env), loaded.sources, run.scratch);
      if (programs && run.settings.live !== false) {
        const { shimTools } = await import('./tools.ts');
        tools = shimTools(run, invocation, { ...loaded, sources: programs }, server, env);
        env = tools?.env ?? env;
      }
    } catch (error) {
      const why = `cannot set up the plugin (${codeOf(error) ?? messageOf(error)})`;
      if (!disabledReason && needsPlugin) reportUnprotected(run, why);
      disabledReason ??= why;
    }
  }
  try {
    const overrides = await installOverrides(run, invocation, loaded, env, disabledReason, entries.clusters);
    let closing: Promise<void> | undefined;
    const close = () =>
      (closing ??= overrides
        .remove()
        .finally(() => server?.close())
        .finally(() => tools?.close()));
    return { invocation, loaded, overrides, env: { ...env, ...overrides.env }, withoutOverride, close };
  } catch (error) {
    server?.close();
    throw error;
  }
}

async function warnOfUses(run: Run, { sources, configuration }: LoadedConfiguration, env: Environment) {
  if (!sources || !mayHaveTokenUses(sources, env)) return;
  const load = async () => configuration ?? parseConfiguration(sources, await flavourOf(run, sources));
  await (await import('../../live/uses/warning.ts')).warnOfFixedUses(load, env, run.reporter);
}
