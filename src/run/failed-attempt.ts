import { BACKEND_TIMEOUT } from '../base/timeout.ts';
import { classify, isMissingCluster } from '../diagnosis/causes.ts';
import { blocksBehind } from '../diagnosis/evidence/owners.ts';
import { type Inspection, inspectBlocks } from '../diagnosis/evidence/provider.ts';
import { tokenExpressions } from '../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import type { Configuration } from '../terraform/config/index.ts';
import { addressOf, isResource, originsOf, type ResourceOrigin } from '../terraform/config/trace.ts';
import { expressionsIn } from '../terraform/hcl/syntax.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { TerraformQuery } from '../terraform/query/index.ts';
import { withoutKeys } from '../terraform/state/index.ts';
import type { Run } from './context.ts';
import type { PreparedRun } from './prepare/index.ts';

/** Inspects the provider blocks that the errors can have come through. Never rejects. */
export async function inspectFailure(
  run: Run,
  prepared: PreparedRun,
  errors: readonly Diagnostic[],
  startedAt: number,
): Promise<Inspection[]> {
  try {
    const query = queryFor(run, prepared);
    if (!query) return [];
    const involved = new Set(errors.flatMap((error) => suspectsOf(error, run, prepared)));
    const unreported = [...involved].filter(
      (block) => !run.broker.sessions.some((each) => each.block === block),
    );
    await readMissingSources(unreported, query);
    const protections = prepared.overrides.protections.filter(({ block }) => involved.has(block));
    return await inspectBlocks(protections, query, startedAt);
  } catch (error) {
    run.reporter.debug(`cannot inspect the providers: ${error instanceof Error ? error.stack : error}`);
    return [];
  }
}

/** A run that failed while planning has saved none of its data sources. Only a token is better taken from state. */
async function readMissingSources(blocks: readonly KubernetesBlock[], query: TerraformQuery): Promise<void> {
  const { configuration } = query.context;
  const sources = dataSourcesOf(blocks, configuration);
  if (sources.length === 0) return;
  const stored = new Set((await query.state())?.map(({ address }) => withoutKeys(address)));
  const tokenless = blocks.filter((block) => tokenExpressions(block).length === 0);
  const mayBeOld = dataSourcesOf(tokenless, configuration);
  await query.read(sources.filter((address) => !stored.has(address) || mayBeOld.includes(address)));
}

const queries = new WeakMap<PreparedRun, TerraformQuery>();

/** One for each attempt, so that the retry and the diagnosis share what it has learnt. */
export function queryFor(run: Run, prepared: PreparedRun): TerraformQuery | undefined {
  const { invocation, loaded, env } = prepared;
  const { configuration, plan } = loaded;
  if (configuration && !queries.has(prepared))
    queries.set(
      prepared,
      new TerraformQuery(run, { invocation, configuration, plan, env, timeout: BACKEND_TIMEOUT }),
    );
  return queries.get(prepared);
}

/** The blocks that are worth a look for this error: none when no cluster has a part in it. */
export function suspectsOf(
  error: Diagnostic,
  run: Run,
  { loaded, overrides }: PreparedRun,
): KubernetesBlock[] {
  const { configuration } = loaded;
  if (!configuration) return [];
  const blocks = overrides.protections.map(({ block }) => block);
  if (isMissingCluster(error))
    return blocks.filter((block) =>
      dataSourcesOf([block], configuration).includes(withoutKeys(error.address ?? '')),
    );
  const behind = () => blocksBehind(error, blocks, configuration);
  if (/^(?:kubernetes|cluster|aws-auth|helm|exec)-/.test(classify(error))) return behind();
  // A provider that tfauth ended fails in any words.
  const killed = run.broker.sessions.flatMap(({ killed, block }) => (killed && block ? [block] : []));
  const [owner, ...others] = killed.length > 0 ? behind() : [];
  return owner && others.length === 0 && killed.includes(owner) ? [owner] : [];
}

/** The addresses of the data sources that feed the blocks' arguments. */
export function dataSourcesOf(blocks: readonly KubernetesBlock[], configuration: Configuration): string[] {
  return sourcesOfBlocks(blocks, configuration, ['data']);
}

export function sourcesOfBlocks(
  blocks: readonly KubernetesBlock[],
  configuration: Configuration,
  modes: readonly ResourceOrigin['mode'][],
): string[] {
  const origins = blocks.flatMap(({ provider, module }) =>
    originsOf(expressionsIn(provider.body), module, configuration),
  );
  return [
    ...new Set(
      origins
        .filter(isResource)
        .filter(({ mode }) => modes.includes(mode))
        .map(addressOf),
    ),
  ];
}
