import type { Cluster } from '../lab/index.ts';
import { isClosingLine } from './closing-lines.ts';

export const CONFIG_MAPS = '/api/v1/namespaces/default/configmaps';

/** The names of the ConfigMaps in the default namespace, sorted. */
export async function configMaps(cluster: Pick<Cluster, 'admin'>): Promise<string[]> {
  const { items } = await cluster.admin.get(CONFIG_MAPS);
  return items.map((item: { metadata: { name: string } }) => item.metadata.name).sort();
}

/** What tfauth said itself, before its closing lines. */
export function linesOf({ stderr }: { stderr: string }): string[] {
  return stderr.split('\n').filter((line) => line.startsWith('tfauth:') && !isClosingLine(line));
}
