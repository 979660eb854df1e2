import type { Configuration, Sources } from '../../terraform/config/index.ts';
import { headerPattern, type Module, type ProviderBlock } from '../../terraform/config/module.ts';
import { knownConstraint } from '../../terraform/config/requirements.ts';
import { providerOf } from '../../terraform/config/trace.ts';
import { bareName, EMPTY_BODY } from '../../terraform/hcl/syntax.ts';
import { DIALECTS, type Dialect, KUBERNETES_TYPES } from './dialects.ts';

export interface KubernetesBlock {
  readonly module: Module;
  readonly provider: ProviderBlock;
  /** The provider's type, whatever its local name. */
  readonly type: string;
  /** The provider's version in the lock file. */
  readonly version?: string | undefined;
  /** Undefined for a provider, fork or version that tfauth cannot write an override for. */
  readonly dialect: Dialect | undefined;
  /** In a child module, a version constraint that the override can repeat without changing any lock file. */
  readonly constraint?: string | undefined;
  /** No block is written for this provider. */
  readonly isImplicit?: true;
}

/** Searches only the text, so that most folders need not load the parser. */
export function mayHaveKubernetesBlocks({ modules }: Sources): boolean {
  const header = headerPattern('provider');
  const type = new RegExp(`(?:provider\\s+"?|["/])(?:${KUBERNETES_TYPES.join('|')})(?![\\w-])`, 'i');
  return modules.some(({ files }) =>
    [header, type].every((pattern) => files.some(({ text }) => pattern.test(text))),
  );
}

export function findKubernetesBlocks(configuration: Configuration): KubernetesBlock[] {
  return configuration.modules.flatMap((module) =>
    module.providers.flatMap((provider) => {
      const type = module.providerType(provider.name);
      if (!KUBERNETES_TYPES.includes(type)) return [];
      // The manifest keeps modules that are no longer called.
      if (module.key !== '' && !configuration.callerOf(module)) return [];
      const source = module.providerSource(provider.name);
      const version = configuration.providerVersions.get(source);
      return [
        {
          module,
          provider,
          type,
          version,
          dialect: dialectOf(provider, source, version),
          constraint: module.key === '' ? undefined : knownConstraint(module, provider.name, configuration),
        },
      ];
    }),
  );
}

/**
 * The providers that resources use and no block configures, so that the environment alone does. Each gets an empty
 * block at the place of its first resource.
 */
export function findImplicitBlocks(configuration: Configuration): KubernetesBlock[] {
  const bySource = new Map<string, KubernetesBlock>();
  for (const module of configuration.modules) {
    if (module.key !== '' && !configuration.callerOf(module)) continue;
    for (const type of KUBERNETES_TYPES)
      for (const resource of ['resource', 'data'].flatMap((mode) => module.blocks(mode, `${type}_`))) {
        const name =
          bareName(resource.body.attribute('provider')) ?? resource.labels[0]?.replace(/_.*/, '') ?? '';
        const source = module.providerSource(name);
        if (module.providerType(name) !== type || bySource.has(source)) continue;
        if (providerOf(resource, module, configuration).block) continue;
        const provider = {
          file: resource.file,
          line: resource.line,
          type: 'provider',
          labels: [name],
          body: EMPTY_BODY,
          name,
          alias: undefined,
          key: name,
        };
        const version = configuration.providerVersions.get(source);
        bySource.set(source, {
          module,
          provider,
          type,
          version,
          dialect: dialectOf(provider, source, version),
          isImplicit: true,
        });
      }
  }
  return [...bySource.values()];
}

/** Why this release of the provider can be given no plugin, although its connection can be read. */
export function whyNoPlugin({ type, version = '', dialect }: KubernetesBlock): string | undefined {
  return dialect?.rejectsPlugins?.test(version)
    ? `version ${version} of the ${type} provider takes no exec plugin`
    : undefined;
}

/** `provider "helm.prod" (providers.tf:12)`, with the module where it is not the root. */
export function describeBlock({ module, provider }: KubernetesBlock): string {
  const place = [module.address, `${provider.file}:${provider.line}`].filter(Boolean).join(', ');
  return `provider "${provider.key}" (${place})`;
}

function dialectOf(
  provider: ProviderBlock,
  source: string,
  version: string | undefined,
): Dialect | undefined {
  const rows = DIALECTS.filter(({ type, namespaces }) =>
    namespaces.some((owner) => source === `${owner}/${type}`),
  );
  const major = version === undefined ? undefined : Number.parseInt(version, 10);
  if (major !== undefined)
    return rows.find(({ majors }) => !majors || (majors[0] <= major && major <= majors[1]));
  const fitting = rows.filter(({ nesting }) => nesting === 'none' || isWrittenAs(nesting, provider));
  // JSON fits both of helm's syntaxes, and the wrong one would be ignored in silence.
  return new Set(fitting.map(({ nesting }) => nesting)).size > 1 ? undefined : (fitting[0] ?? rows[0]);
}

function isWrittenAs(nesting: 'block' | 'attribute', { body }: ProviderBlock): boolean {
  return nesting === 'block'
    ? body.blocks('kubernetes').length > 0
    : body.attribute('kubernetes') !== undefined;
}
