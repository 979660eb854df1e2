import { lazily } from '../base/cached.ts';
import { isAboutCluster, isMissingCluster } from '../diagnosis/causes.ts';
import type { Case } from '../diagnosis/diagnose.ts';
import { cloudToAsk } from '../diagnosis/evidence/checks/login.ts';
import { callsBehind } from '../diagnosis/evidence/checks/programs.ts';
import type { ExamineContext } from '../diagnosis/evidence/collect.ts';
import { blocksBehind, dataSourcesOf, withImplicitBlocks } from '../diagnosis/evidence/owners.ts';
import { type Inspection, inspectBlocks } from '../diagnosis/evidence/provider.ts';
import type { Grant } from '../diagnosis/history.ts';
import { tokenExpressions } from '../live/providers/auth-sources.ts';
import type { KubernetesBlock } from '../live/providers/blocks.ts';
import { parseConfiguration } from '../terraform/config/index.ts';
import type { Diagnostic } from '../terraform/output/diagnostic.ts';
import { TerraformQuery } from '../terraform/query/index.ts';
import { withoutKeys } from '../terraform/state/index.ts';
import type { AttemptResult } from './attempt/index.ts';
import type { Run } from './context.ts';
import type { PreparedRun } from './prepare/index.ts';
import { flavourOf } from './prepare/read-configuration.ts';

/** An attempt that did not succeed. The retry and the diagnosis share it, so that Terraform is asked only once. */
export class FailedAttempt {
  /** The attempt's errors, with the addresses that Terraform leaves out. */
  readonly errors: readonly Diagnostic[];

  constructor(
    private readonly run: Run,
    readonly prepared: PreparedRun,
    readonly result: AttemptResult,
  ) {
    this.errors = result.progress?.history.withAddresses(result.errors) ?? result.errors;
  }

  /** What gathering evidence takes. Undefined when the configuration cannot be read. */
  readonly context = lazily(async (): Promise<ExamineContext | undefined> => {
    const { invocation, loaded, overrides, env } = this.prepared;
    const { sources, plan } = loaded;
    // A run parses the configuration only if it has a Kubernetes provider block.
    const configuration =
      loaded.configuration ??
      (sources &&
        (await parseConfiguration(sources, await flavourOf(this.run, sources)).catch(() => undefined)));
    if (!configuration) return undefined;
    const query = new TerraformQuery({ ...this.run, env, invocation, configuration, plan });
    const protections = withImplicitBlocks(overrides.protections, configuration);
    return { ...this.run, query, protections, startedAt: this.result.startedAt };
  });

  /** Inspects the provider blocks that the errors can have come through. Never rejects. */
  readonly inspect = lazily(() =>
    this.#inspect().catch((error): Inspection[] => {
      this.run.reporter.debug(
        `cannot inspect the providers: ${error instanceof Error ? error.stack : error}`,
      );
      return [];
    }),
  );

  /** Gathers evidence on some of the errors. Returns undefined if no cluster or login has a part in any of them. */
  async investigate(errors: readonly Diagnostic[]): Promise<Case[] | undefined> {
    const context = errors.some((error) => this.#isOfInterest(error)) ? await this.context() : undefined;
    if (!context) return undefined;
    const [{ investigate }, inspections] = await Promise.all([
      import('../diagnosis/evidence/investigate.ts'),
      this.inspect(),
    ]);
    const suspected = errors.map((error) => ({ error, blocks: this.suspectsOf(error, context) }));
    return investigate(suspected, inspections, context);
  }

  get removedGrants(): readonly Grant[] {
    return this.result.progress?.history.removed ?? [];
  }

  /** The blocks that the error can have come through: none when no cluster has a part in it. */
  suspectsOf(error: Diagnostic, { query, protections }: ExamineContext): KubernetesBlock[] {
    const { configuration } = query.context;
    const blocks = protections.map(({ block }) => block);
    if (isMissingCluster(error))
      return blocks.filter((block) =>
        dataSourcesOf([block], configuration).includes(withoutKeys(error.address ?? '')),
      );
    const behind = () => blocksBehind(error, blocks, configuration);
    if (isAboutCluster(error)) return behind();
    // A provider that tfauth killed can fail with any message.
    const killed = this.#killedBlocks();
    const [owner, ...others] = killed.length > 0 ? behind() : [];
    return owner && others.length === 0 && killed.includes(owner) ? [owner] : [];
  }

  #isOfInterest(error: Diagnostic): boolean {
    return (
      isAboutCluster(error) ||
      isMissingCluster(error) ||
      cloudToAsk(error) !== undefined ||
      callsBehind(error, this.run.broker.toolCalls).length > 0 ||
      this.#killedBlocks().length > 0
    );
  }

  #killedBlocks(): KubernetesBlock[] {
    return this.run.broker.sessions.flatMap(({ killed, block }) => (killed && block ? [block] : []));
  }

  async #inspect(): Promise<Inspection[]> {
    const context = await this.context();
    if (!context) return [];
    const involved = new Set(this.errors.flatMap((error) => this.suspectsOf(error, context)));
    const unreported = [...involved].filter(
      (block) => !context.broker.sessions.some((each) => each.block === block),
    );
    await readMissingSources(unreported, context.query);
    const protections = context.protections.filter(({ block }) => involved.has(block));
    return inspectBlocks(protections, context, context.startedAt);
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
