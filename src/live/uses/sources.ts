import { cached } from '../../base/cached.ts';
import type { Environment } from '../../base/environment.ts';
import type { Cloud } from '../../clouds/cloud.ts';
import { ALL_CLOUDS, CLOUDS, cloudOf } from '../../clouds/registry.ts';
import type { SourceFile } from '../../terraform/config/files.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import type { Module } from '../../terraform/config/module.ts';
import { addressOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { type Block, expressionsIn } from '../../terraform/hcl/syntax.ts';
import { TOKEN_COMMANDS, tokenVariables } from './gate.ts';
import type { Holder } from './holders.ts';

/** Where a cloud's token enters a configuration. */
export interface TokenOrigin extends Holder {
  readonly cloud: Cloud;
  readonly address: string;
  /** Undefined for a root variable. */
  readonly resource?: ResourceOrigin;
}

/** What the command of an `external` data source has in it when it prints a token for that cloud's clusters. */
const FETCHES: readonly (readonly [Cloud, RegExp])[] = [
  [CLOUDS.eks, /\beks\b.*\bget-token\b/s],
  [CLOUDS.gke, /\bgcloud\b.*\bprint-access-token\b/s],
  [CLOUDS.aks, /\bkubelogin\b.*\bget-token\b.*--server-id|\bget-access-token\b.*\b6dae42f8-/s],
];

const SOURCE_TYPES = new RegExp(
  ['external', ...ALL_CLOUDS.flatMap(({ tokenSources }) => tokenSources.map(({ type }) => type))].join('|'),
);
const candidates = new WeakMap<Module, SourceFile[]>();

export function tokenOriginsIn(configuration: Configuration, env: Environment): TokenOrigin[] {
  const { root } = configuration;
  const variables = tokenVariables(env).flatMap((name): TokenOrigin[] => {
    const [cloud, reference] = [cloudOf(env[`TF_VAR_${name}`]), `var.${name}`];
    return cloud ? [{ cloud, address: reference, module: root, reference, keys: [] }] : [];
  });
  const modules = calledModules(configuration);
  return [...modules.flatMap(authSourcesOf), ...modules.flatMap(fetchersOf), ...variables];
}

/** Every auth data source and ephemeral resource, whatever it is used for. */
export function tokenSourcesIn(configuration: Configuration): ResourceOrigin[] {
  return calledModules(configuration)
    .flatMap(authSourcesOf)
    .flatMap(({ resource }) => resource ?? []);
}

/** The manifest keeps modules that are no longer called. */
export function calledModules(configuration: Configuration): Module[] {
  return configuration.modules.filter((module) => module.key === '' || configuration.callerOf(module));
}

function authSourcesOf(module: Module): TokenOrigin[] {
  return ALL_CLOUDS.flatMap((cloud) =>
    cloud.tokenSources.flatMap(({ type, tokenAttribute }) =>
      (['data', 'ephemeral'] as const).flatMap((mode) =>
        resourcesOf(module, mode, type).map((resource) => originAt(resource, cloud, tokenAttribute)),
      ),
    ),
  );
}

function fetchersOf(module: Module): TokenOrigin[] {
  return resourcesOf(module, 'data', 'external', TOKEN_COMMANDS).flatMap((resource) => {
    const command = expressionsIn(resource.block.body, (name) => name === 'program')[0]?.text ?? '';
    const [cloud] = FETCHES.find(([, pattern]) => pattern.test(command)) ?? [];
    return cloud ? [originAt(resource, cloud, 'result')] : [];
  });
}

/** The resources of one type, or only those that mention one of some words. */
function resourcesOf(
  module: Module,
  mode: ResourceOrigin['mode'],
  type: string,
  words: readonly string[] = [type],
): ResourceOrigin[] {
  const written = filesNaming(module, type)
    .flatMap((file) => module.blocksIn(file))
    .filter(
      (block) =>
        block.type === mode && block.labels[0] === type && words.some((word) => block.mentions(word)),
    );
  const merged = new Set(written.flatMap(({ labels }): Block | [] => module.block(mode, ...labels) ?? []));
  return [...merged].map((block) => {
    const name = block.labels[1] ?? '';
    return { mode, type, name, module, block, reference: `${mode}.${type}.${name}` };
  });
}

/** One search of a module's files serves for all the types. */
function filesNaming(module: Module, type: string): SourceFile[] {
  const files = cached(candidates, module, () => module.files.filter(({ text }) => SOURCE_TYPES.test(text)));
  return files.filter(({ text }) => text.includes(type));
}

function originAt(resource: ResourceOrigin, cloud: Cloud, attribute: string): TokenOrigin {
  const { module, reference } = resource;
  return { cloud, address: addressOf(resource), resource, module, reference, keys: [attribute] };
}
