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
  const protections = withoutConflicts(decided, ({ conditions }) => conditions?.condition);
  if (!hostEnvironment.env.KUBE_TOKEN || !needsKubeToken(protections, configuration)) return protections;
  return demote(
    protections,
    (live) => yieldsToKubeToken(live) && 'KUBE_TOKEN would beat an exec plugin here, and is needed elsewhere',
  );
}

/** Turns each live block for which `reasonFor` gives a reason into what it would be without an override. */
export function demote(
  protections: readonly Protection[],
  reasonFor: (protection: LiveProtection) => string | undefined | false,
): Protection[] {
  return protections.map((protection) => {
    const reason = protection.kind === 'live' && reasonFor(protection);
    return reason ? { block: protection.block, ...protection.otherwise, reason } : protection;
  });
}

export function liveOnes(protections: readonly Protection[]): LiveProtection[] {
  return protections.filter((protection) => protection.kind === 'live');
}

export function hasOverride({ lines }: LiveProtection): boolean {
  return lines.length > 0;
}

export function overridesFor(protections: readonly Protection[]): ModuleOverride[] {
  return [...groupBy(protections, ({ block }) => block.module)].flatMap(([module, ofModule]) => {
    const live = liveOnes(ofModule).filter(hasOverride);
    // A run that plans with stored hosts has added them to the module, in memory. The plugin's blocks build on them.
    const stored = module.files.find(isOurOverride);
    const text = [stored?.text, live.length > 0 && overrideText(live)].filter(Boolean).join('\n');
    const name = stored?.name ?? overrideName(module.files.map((file) => file.name));
    return text ? [{ module, folder: module.folder, name, text }] : [];
  });
}

/** What must change in Terraform's environment for the overrides to take effect. */
export function environmentFor(protections: readonly Protection[]): Environment {
  return liveOnes(protections).some(yieldsToKubeToken) ? { KUBE_TOKEN: undefined } : {};
}

function yieldsToKubeToken({ conditions }: LiveProtection): boolean {
  return conditions?.dialect.emptyIsUnset === true;
}

/** Demotes blocks whose module is called in ways that need different overrides. The calls share one folder. */
export function withoutConflicts(
  protections: readonly Protection[],
  needOf: (live: LiveProtection) => string | undefined,
): Protection[] {
  const calls = groupBy(protections, ({ block }) => `${block.module.folder}\0${block.provider.key}`);
  const needs = (group: readonly Protection[]) =>
    new Set(group.map((each) => (each.kind === 'live' ? needOf(each) : undefined)));
  const conflicting = new Set([...calls.values()].filter((group) => needs(group).size > 1).flat());
  return demote(
    protections,
    (live) =>
      conflicting.has(live) && 'its module is called more than once, in ways that need different overrides',
  );
}

/** Programs that the configuration runs inherit KUBE_TOKEN, and may use it. */
const OTHER_READERS = /KUBE_TOKEN|local-exec|"external"/;
export const MANIFESTS = /kubernetes_(manifest|resources?)"/;

/** Whether anything in the run might read KUBE_TOKEN, so that it must stay in Terraform's environment. */
function needsKubeToken(protections: readonly Protection[], { modules }: Configuration): boolean {
  const mentions = (pattern: RegExp) =>
    modules.some(({ files }) => files.some(({ text }) => pattern.test(text)));
  const mayRead = (protection: Protection) => {
    const { dialect } = protection.block;
    if (dialect?.readsVariables === false) return false;
    // A token that turns out to be null makes the provider fall back on the variable.
    const alwaysHasToken = protection.kind === 'live' && protection.conditions?.hasCloudToken === 'true';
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
