/** Finds the cloud tokens that a state or a saved plan keeps for later. */
import { orUndefined } from '../base/errors.ts';
import { resolvePath } from '../base/files/paths.ts';
import { cloudOf } from '../clouds/registry.ts';
import { liveOnes } from '../live/protection/index.ts';
import { tokenOrigins } from '../live/providers/auth-sources.ts';
import { tokenSourceOf } from '../live/providers/token-source.ts';
import { tokensIn } from '../live/tools/tokens-in.ts';
import { mayHaveTokenUses } from '../live/uses/gate.ts';
import { flagValue } from '../terraform/command-line/arguments.ts';
import { type Configuration, isEphemeral, parseConfiguration } from '../terraform/config/index.ts';
import { addressOf, isResource, type Origin } from '../terraform/config/trace.ts';
import { memberText, planState, readPlan } from '../terraform/plan/archive.ts';
import { type StateObject, withoutKeys } from '../terraform/state/index.ts';
import type { Run } from './context.ts';
import type { PreparedRun } from './prepare/index.ts';
import { flavourOf } from './prepare/read-configuration.ts';

/** Whether one of these sources has a token in the state that is known to have expired. */
export function hasExpiredToken(
  { broker }: Run,
  state: readonly StateObject[],
  origins: readonly Origin[],
): boolean {
  return storedTokens(state, origins).some((token) => {
    const cloud = cloudOf(token);
    return cloud && (broker.minter.timing(cloud).expiryOf(cloud.read(token)) ?? Infinity) <= Date.now();
  });
}

/** Whether the plan that this command saved holds a token that its apply will use, and that tfauth would renew. */
export async function planHoldsToken(run: Run, prepared: PreparedRun): Promise<boolean> {
  const { invocation, loaded, overrides, env } = prepared;
  const { sources } = loaded;
  const out = flagValue(invocation, 'out');
  if (!out || !sources || run.settings.live === false) return false;
  const live = liveOnes(overrides.protections);
  if (live.some(({ pluginArgs }) => pluginArgs.withheld?.size)) return true;
  const hasUses = mayHaveTokenUses(sources, env);
  if (live.length === 0 && !hasUses) return false;

  const configuration =
    loaded.configuration ?? (await parseConfiguration(sources, await flavourOf(run, sources)));
  const origins = [
    ...live.flatMap(({ block }) => tokenOrigins(block, configuration)),
    ...(hasUses ? await originsOfUses(configuration, prepared) : []),
  ];
  const variables = origins.flatMap((origin) =>
    origin.mode === 'variable' && !isEphemeral(origin.name, configuration) ? origin.name : [],
  );
  if (origins.length === 0) return false;
  const archive = orUndefined(() => readPlan(resolvePath(run.folder, out)));
  if (archive)
    return (
      storedTokens(planState(archive) ?? [], origins).length > 0 ||
      (variables.length > 0 && tokensIn(memberText(archive, 'tfplan')).length > 0)
    );
  // The plan went down a pipe, or is encrypted, so only the configuration can tell.
  return (
    origins.some((origin) => origin.mode === 'data' && tokenSourceOf(origin)) ||
    variables.some((name) => cloudOf(env[`TF_VAR_${name}`]))
  );
}

/** The sources of the tokens that provisioners and kubeconfigs are given. */
async function originsOfUses(configuration: Configuration, { env }: PreparedRun): Promise<Origin[]> {
  const [{ findTokenUses }, { protectionOf }] = await Promise.all([
    import('../live/uses/index.ts'),
    import('../live/uses/protection.ts'),
  ]);
  return findTokenUses(configuration, env)
    .filter((use) => protectionOf(use).kind === 'live')
    .flatMap(({ origins }) => origins)
    .map(({ resource, address }) => resource ?? { mode: 'variable', name: address.slice('var.'.length) });
}

function storedTokens(state: readonly StateObject[], origins: readonly Origin[]): string[] {
  const addresses = new Set(origins.filter(isResource).map(addressOf));
  return state
    .filter(({ address }) => addresses.has(withoutKeys(address)))
    .flatMap(({ attributes }) => tokensIn(JSON.stringify(attributes ?? null)));
}
