import { lazily } from '../base/cached.ts';
import { classify, isMissingCluster } from '../diagnosis/causes.ts';
import type { Case } from '../diagnosis/diagnose.ts';
import type { ExamineContext } from '../diagnosis/evidence/collect.ts';
import { blocksBehind, dataSourcesOf } from '../diagnosis/evidence/owners.ts';
import { type Inspection, inspectBlocks } from '../diagnosis/evidence/provider.ts';
import { tokenExpressions } from '../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { TerraformQuery } from '../terraform/query/index.ts';
import { withoutKeys } from '../terraform/state/index.ts';
import type { AttemptResult } from './attempt/index.ts';
import type { Run } from './context.ts';
import type { PreparedRun } from './prepare/index.ts';

/** An attempt that did not succeed. The retry and the diagnosis share it, so that Terraform is asked only once. */
export class FailedAttempt {
  #query: TerraformQuery | undefined;

  constructor(
    private readonly run: Run,
    readonly prepared: PreparedRun,
    readonly result: AttemptResult,
  ) {}

  /** Inspects the provider blocks that the errors can have come through. Never rejects. */
  readonly inspect = lazily(() =>
    this.#inspect().catch((error): Inspection[] => {
      this.run.reporter.debug(
        `cannot inspect the providers: ${error instanceof Error ? error.stack : error}`,
      );
      return [];
    }),
  );

  /** Gathers evidence on some of the errors. Returns undefined if no cluster has a part in any of them. */
  async investigate(errors: readonly Diagnostic[]): Promise<Case[] | undefined> {
    const suspected = errors.map((error) => ({ error, blocks: this.#suspectsOf(error) }));
    const context = suspected.some(({ blocks }) => blocks.length > 0) ? this.#context() : undefined;
    if (!context) return undefined;
    const [{ investigate }, inspections] = await Promise.all([
      import('../diagnosis/evidence/investigate.ts'),
      this.inspect(),
    ]);
    return investigate(suspected, inspections, context);
  }

  #context(): ExamineContext | undefined {
    const { invocation, loaded, overrides, env } = this.prepared;
    const { configuration, plan } = loaded;
    if (!configuration) return undefined;
    this.#query ??= new TerraformQuery({ ...this.run, env, invocation, configuration, plan });
    const { startedAt } = this.result;
    return { ...this.run, query: this.#query, protections: overrides.protections, startedAt };
  }

  async #inspect(): Promise<Inspection[]> {
    const context = this.#context();
    if (!context) return [];
    const involved = new Set(this.result.errors.flatMap((error) => this.#suspectsOf(error)));
    const unreported = [...involved].filter(
      (block) => !context.broker.sessions.some((each) => each.block === block),
    );
    await readMissingSources(unreported, context.query);
    const protections = context.protections.filter(({ block }) => involved.has(block));
    return inspectBlocks(protections, context, context.startedAt);
  }

  /** The blocks that the error can have come through: none when no cluster has a part in it. */
  #suspectsOf(error: Diagnostic): KubernetesBlock[] {
    const { configuration } = this.prepared.loaded;
    if (!configuration) return [];
    const blocks = this.prepared.overrides.protections.map(({ block }) => block);
    if (isMissingCluster(error))
      return blocks.filter((block) =>
        dataSourcesOf([block], configuration).includes(withoutKeys(error.address ?? '')),
      );
    const behind = () => blocksBehind(error, blocks, configuration);
    if (/^(?:kubernetes|cluster|aws-auth|helm|exec)-/.test(classify(error))) return behind();
    // A provider that tfauth killed can fail with any message.
    const killed = this.run.broker.sessions.flatMap(({ killed, block }) => (killed && block ? [block] : []));
    const [owner, ...others] = killed.length > 0 ? behind() : [];
    return owner && others.length === 0 && killed.includes(owner) ? [owner] : [];
  }
}

/**
 * A run that failed while planning has saved none of its data sources, so they are read again. Those of a block
 * with a token are taken from the state if they are there, since that may be the token that was refused.
 */
async function readMissingSources(blocks: readonly KubernetesBlock[], query: TerraformQuery): Promise<void> {
  const { configuration } = query.context;
  const sources = dataSourcesOf(blocks, configuration);
  if (sources.length === 0) return;
  const stored = new Set((await query.state())?.map(({ address }) => withoutKeys(address)));
  const tokenless = blocks.filter((block) => tokenExpressions(block).length === 0);
  const mayBeOld = dataSourcesOf(tokenless, configuration);
  await query.read(sources.filter((address) => !stored.has(address) || mayBeOld.includes(address)));
}
