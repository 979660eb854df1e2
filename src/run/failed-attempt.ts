import { BACKEND_PATIENCE } from '../base/timeout.ts';
import { classify, isMissingCluster } from '../diagnosis/causes.ts';
import { tokenExpressions } from '../live/protection/decide.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import type { Configuration } from '../terraform/config/index.ts';
import { addressOf, isResource, originsOf, type ResourceOrigin } from '../terraform/config/trace.ts';
import { expressionsIn } from '../terraform/hcl/syntax.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { withoutKeys } from '../terraform/state/index.ts';
import type { Run } from './context.ts';
import { blocksBehind } from './evidence/owners.ts';
import { type Inspection, inspectBlocks } from './evidence/provider.ts';
import type { Stage } from './prepare/index.ts';
import { Oracle } from './query/index.ts';

/** Inspects the provider blocks that the errors can have come through. Never rejects. */
export async function inspectFailure(
  run: Run,
  stage: Stage,
  errors: readonly Diagnostic[],
  startedAt: number,
): Promise<Inspection[]> {
  try {
    const oracle = oracleFor(run, stage);
    if (!oracle) return [];
    const involved = new Set(errors.flatMap((error) => suspectsOf(error, run, stage)));
    const unreported = [...involved].filter(
      (block) => !run.keeper.contacts.some((each) => each.block === block),
    );
    await readMissingSources(unreported, oracle);
    const protections = stage.shield.protections.filter(({ block }) => involved.has(block));
    return await inspectBlocks(protections, oracle, startedAt);
  } catch (error) {
    run.reporter.debug(`cannot inspect the providers: ${error instanceof Error ? error.stack : error}`);
    return [];
  }
}

/** A run that failed while planning has saved none of its data sources. Only a token is better taken from state. */
async function readMissingSources(blocks: readonly KubernetesBlock[], oracle: Oracle): Promise<void> {
  const { configuration } = oracle.setting;
  const sources = dataSourcesOf(blocks, configuration);
  if (sources.length === 0) return;
  const stored = new Set((await oracle.state())?.map(({ address }) => withoutKeys(address)));
  const tokenless = blocks.filter((block) => tokenExpressions(block).length === 0);
  const mayBeOld = dataSourcesOf(tokenless, configuration);
  await oracle.read(sources.filter((address) => !stored.has(address) || mayBeOld.includes(address)));
}

const oracles = new WeakMap<Stage, Oracle>();

/** One for each attempt, so that the retry and the diagnosis share what it has learnt. */
export function oracleFor(run: Run, stage: Stage): Oracle | undefined {
  const { invocation, subject, env } = stage;
  const { configuration, plan } = subject;
  if (configuration && !oracles.has(stage))
    oracles.set(stage, new Oracle(run, { invocation, configuration, plan, env, patience: BACKEND_PATIENCE }));
  return oracles.get(stage);
}

/** The blocks that are worth a look for this error: none when no cluster has a part in it. */
export function suspectsOf(error: Diagnostic, run: Run, { subject, shield }: Stage): KubernetesBlock[] {
  const { configuration } = subject;
  if (!configuration) return [];
  const blocks = shield.protections.map(({ block }) => block);
  if (isMissingCluster(error))
    return blocks.filter((block) =>
      dataSourcesOf([block], configuration).includes(withoutKeys(error.address ?? '')),
    );
  const behind = () => blocksBehind(error, blocks, configuration);
  if (/^(?:kubernetes|cluster|aws-auth|helm|exec)-/.test(classify(error))) return behind();
  // A provider that tfauth ended fails in any words.
  const halted = run.keeper.contacts.flatMap(({ halted, block }) => (halted && block ? [block] : []));
  const [owner, ...others] = halted.length > 0 ? behind() : [];
  return owner && others.length === 0 && halted.includes(owner) ? [owner] : [];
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
