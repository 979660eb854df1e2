import type { Environment } from '../../base/environment.ts';
import { groupBy } from '../../base/groups.ts';
import type { Configuration, Sources } from '../../terraform/config/index.ts';
import { isOurOverride, overrideName } from '../override/name.ts';
import { type ModuleOverride, overrideText } from '../override/render.ts';
import { findKubernetesBlocks } from '../providers/blocks.ts';
import { decideProtection, type LiveProtection, type Protection } from './decide.ts';
import type { HostEnvironment } from './precedence.ts';

/** Drops any override that another run has put among the user's files. */
export function withoutOverrides(sources: Sources): Sources {
  const modules = sources.modules.map((module) => {
    return { ...module, files: module.files.filter((file) => !isOurOverride(file)) };
  });
  return { ...sources, modules };
}

export async function planProtection(
  configuration: Configuration,
  hostEnvironment: HostEnvironment,
): Promise<Protection[]> {
  const blocks = findKubernetesBlocks(configuration);
  const decided = await Promise.all(
    blocks.map((block) => decideProtection(block, configuration, hostEnvironment)),
  );
  const conflicting = conflictingCalls(decided);
  const protections = demote(
    decided,
    (live) =>
      conflicting.has(live) && 'its module is called more than once, in ways that need different overrides',
  );
  if (!hostEnvironment.env.KUBE_TOKEN || !needsKubeToken(protections, configuration)) return protections;
  return demote(
    protections,
    ({ dialect }) =>
      dialect.emptyIsUnset && 'KUBE_TOKEN would beat an exec plugin here, and is needed elsewhere',
  );
}

/** Turns each live block for which `reasonFor` gives a reason into one that relies on refresh and retry. */
export function demote(
  protections: readonly Protection[],
  reasonFor: (protection: LiveProtection) => string | undefined | false,
): Protection[] {
  return protections.map((protection) => {
    const reason = protection.kind === 'live' && reasonFor(protection);
    return reason ? { block: protection.block, kind: 'retry', reason } : protection;
  });
}

export function liveOnes(protections: readonly Protection[]): LiveProtection[] {
  return protections.filter((protection) => protection.kind === 'live');
}

export function overridesFor(protections: readonly Protection[]): ModuleOverride[] {
  return [...groupBy(protections, ({ block }) => block.module)].flatMap(([module, ofModule]) => {
    const live = liveOnes(ofModule);
    // A run that plans with stored hosts has added them to the module, in memory. The plugin's blocks build on them.
    const stored = module.files.find(isOurOverride);
    const text = [stored?.text, live.length > 0 && overrideText(live)].filter(Boolean).join('\n');
    const name = stored?.name ?? overrideName(module.files.map((file) => file.name));
    return text ? [{ module, folder: module.folder, name, text }] : [];
  });
}

/** What must change in Terraform's environment for the overrides to take effect. */
export function environmentFor(protections: readonly Protection[]): Environment {
  return liveOnes(protections).some(({ dialect }) => dialect.emptyIsUnset) ? { KUBE_TOKEN: undefined } : {};
}

/** Finds blocks whose module is called in ways that need different overrides. The calls share one folder. */
function conflictingCalls(protections: readonly Protection[]): Set<Protection> {
  const calls = groupBy(protections, ({ block }) => `${block.module.folder}\0${block.provider.key}`);
  const conditionOf = (each: Protection) => (each.kind === 'live' ? each.condition : undefined);
  return new Set([...calls.values()].filter((group) => new Set(group.map(conditionOf)).size > 1).flat());
}

/** Programs that the configuration runs inherit KUBE_TOKEN, and may use it. */
const OTHER_READERS = /KUBE_TOKEN|local-exec|"external"/;
const MANIFESTS = /kubernetes_(manifest|resources?)"/;

/** Whether anything in the run might read KUBE_TOKEN, so that it must stay in Terraform's environment. */
function needsKubeToken(protections: readonly Protection[], { modules }: Configuration): boolean {
  const mentions = (pattern: RegExp) =>
    modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
  const mayRead = (protection: Protection) => {
    const { dialect } = protection.block;
    if (dialect?.readsVariables === false) return false;
    // A token that turns out to be null makes the provider fall back on the variable.
    const alwaysHasToken = protection.kind === 'live' && protection.hasCloudToken === 'true';
    return !alwaysHasToken || (dialect?.variablesWin && mentions(MANIFESTS));
  };
  const isImplied = (type: string) =>
    !protections.some(
      ({ block }) => block.type === type && !block.provider.alias && block.module.key === '',
    ) && mentions(new RegExp(`"${type}_\\w+"\\s*["{:]`));
  return (
    mentions(OTHER_READERS) || protections.some(mayRead) || ['kubernetes', 'helm', 'kubectl'].some(isImplied)
  );
}
