import { basename, join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod/mini';
import { orUndefined } from '../../base/errors.ts';
import { readOptional } from '../../base/files/index.ts';
import { resolvePath } from '../../base/files/paths.ts';
import { isRecord } from '../../base/json.ts';
import type { ReleaseNames } from '../../diagnosis/evidence/releases.ts';
import { callersOf } from '../../terraform/config/index.ts';
import type { ResourceChange } from '../../terraform/plan/json.ts';
import type { TerraformQuery } from '../../terraform/query/index.ts';
import { isRepeated } from '../../terraform/query/root-scope.ts';
import { canonicalAddress } from '../../terraform/state/index.ts';

/** One instance of a `helm_release`, as a plan would make it. */
export interface ConfiguredRelease extends ReleaseNames {
  readonly address: string;
  /** The name in the chart's `Chart.yaml`, where that can be told. */
  readonly chart: string | undefined;
  /** In seconds. Undefined until apply if it depends on another resource. */
  readonly timeout: number | undefined;
  /** The plan would install it, and neither moves nor imports anything to its address. */
  readonly isNew: boolean;
}

const planned = z.object({
  name: z.string(),
  namespace: z.string(),
  chart: z.optional(z.string()),
  repository: z.nullish(z.string()),
  timeout: z.nullish(z.number()),
});

/** Only a plan knows every instance under `count` and `for_each`. Undefined if there can be no plan. */
export async function configuredReleases(query: TerraformQuery): Promise<ConfiguredRelease[] | undefined> {
  const { configuration, folder } = query.context;
  const targets = configuration.modules.flatMap((module) => {
    // A target inside a repeated module matches nothing without the module's key.
    const [repeated] = callersOf(module, configuration)
      .filter(({ call }) => isRepeated(call))
      .map(({ module: { address }, call }) => [address, 'module', ...call.labels])
      .sort((a, b) => a.join().length - b.join().length);
    return module
      .blocks('resource', 'helm_release')
      .filter(({ labels }) => labels[0] === 'helm_release')
      .map(({ labels }) => (repeated ?? [module.address, ...labels]).filter(Boolean).join('.'));
  });
  if (targets.length === 0) return [];
  const preview = await query.preview([...new Set(targets)]);
  return preview?.changes.flatMap((change) => releaseIn(change, folder) ?? []);
}

function releaseIn(resource: ResourceChange, folder: string): ConfiguredRelease | undefined {
  const { address, mode, type, previous_address: previous, change } = resource;
  const values = mode === 'managed' && type === 'helm_release' && planned.safeParse(change.after).data;
  if (!values) return undefined;
  return {
    address: canonicalAddress(address),
    name: values.name,
    namespace: values.namespace,
    chart: values.chart && chartName(values.chart, values.repository, folder),
    timeout: values.timeout ?? undefined,
    isNew: change.actions.join() === 'create' && !change.importing && previous === undefined,
  };
}

/** A chart is given as a folder, an archive's path or URL, `repository/name`, an OCI reference or a name. */
export function chartName(chart: string, repository: string | null | undefined, folder: string): string {
  const isLocal = !repository?.includes('://');
  const manifest =
    isLocal && readOptional(join(resolvePath(resolvePath(folder, repository || '.'), chart), 'Chart.yaml'));
  const written: unknown = manifest && orUndefined(() => parse(manifest, { logLevel: 'error' }));
  if (isRecord(written) && typeof written.name === 'string') return written.name;
  return basename(chart.replace(/[?#].*/, '')).replace(/-v?\d+\.\d+\.\d+.*\.t(?:ar\.)?gz$|[:@].*/, '');
}
