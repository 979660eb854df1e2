import { parseKubeconfigs } from './read.ts';

type Fields = Readonly<Record<string, unknown>>;

/** One context of the user's kubeconfig, with its cluster and user looked up. */
export interface KubeContext {
  readonly name: string;
  readonly isCurrent: boolean;
  readonly namespace: string | undefined;
  readonly server: string | undefined;
  readonly cluster: Fields;
  readonly user: Fields;
}

/** Merges as kubectl does: the first file to define a name wins. Undefined when a file does not parse. */
export function contextsIn(texts: readonly string[]): KubeContext[] | undefined {
  const files = parseKubeconfigs(texts);
  if (!files) return undefined;
  const all = (kind: 'context' | 'cluster' | 'user') => files.flatMap((file) => file?.[`${kind}s`] ?? []);
  const named = (kind: 'context' | 'cluster' | 'user', name: unknown): Fields =>
    all(kind).find((item) => item.name === name)?.[kind] ?? {};
  const current = files.map((file) => file?.['current-context']).find(Boolean);
  return [...new Set(all('context').flatMap(({ name }) => textOf(name) ?? []))].map((name) => {
    const context = named('context', name);
    const cluster = named('cluster', context.cluster);
    return {
      name,
      isCurrent: name === current,
      namespace: textOf(context.namespace),
      server: textOf(cluster.server),
      cluster,
      user: named('user', context.user),
    };
  });
}

/** The context of that name, or with none, the current one. */
export function selectContext(contexts: readonly KubeContext[], name: unknown): KubeContext | undefined {
  return contexts.find((context) => (name ? context.name === name : context.isCurrent));
}

function textOf(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}
