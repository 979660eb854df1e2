import { lazily } from '../../base/cached.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { blockOf, blocksBehind } from '../../diagnosis/evidence/owners.ts';
import { isInRepeatedModule } from '../../live/providers/auth-sources.ts';
import { describeBlock, type KubernetesBlock } from '../../live/providers/blocks.ts';
import type { Configuration } from '../../terraform/config/index.ts';
import { addressOf, type ResourceOrigin } from '../../terraform/config/trace.ts';
import { providerOf } from '../../terraform/output/address.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import { isRepeated } from '../../terraform/query/root-scope.ts';
import { parseState, stateText, withoutKeys } from '../../terraform/state/index.ts';
import type { Run } from '../context.ts';
import type { PreparedRun } from '../prepare/index.ts';
import { clusterOrigins, hasObjects, instancesOf } from './clusters.ts';
import type { Decision, Refusal } from './decide.ts';
import { lacksHost } from './needs-guard.ts';
import type { StoredHosts } from './stored-hosts.ts';

/** Before this version, a plan prints nothing as it reads a data source. */
const PRINTS_READS = 1002;

/**
 * Notices that an attempt plans with a host that is deferred. Terraform reads a provider's data sources before it
 * refreshes anything through it, so the first such refresh shows it, before a wrong plan is printed or applied.
 * Where the output is not read, the errors show it.
 */
export class DeferralWatch {
  readonly #blocks: readonly KubernetesBlock[];
  readonly #read = new Set<string>();
  readonly #refreshed: string[] = [];
  readonly #cleared = new Set<KubernetesBlock>();
  #hasChanged = false;
  /** Resolves to whether tfauth has ended the attempt, to run it again with stored hosts. */
  #check: Promise<boolean> | undefined;
  /** The block that refreshed an object before its host was read. */
  #suspect: KubernetesBlock | undefined;
  #decision: Promise<Decision> | undefined;

  constructor(
    private readonly run: Run,
    private readonly prepared: PreparedRun,
    private readonly configuration: Configuration,
  ) {
    this.#blocks = prepared.overrides.protections.map(({ block }) => block);
  }

  /** Gives a promise if this step calls for a check. The output must wait for it, and is void if it gives true. */
  progress({ address, action }: Progress): Promise<boolean> | undefined {
    if (action !== 'read' && action !== 'refresh') this.#hasChanged = true;
    if (action === 'refresh') this.#refreshed.push(address);
    if (this.#check || this.#hasChanged) return undefined;
    // Terraform 0.13 calls a read a refresh.
    if (/(?:^|\.)data\./.test(address)) this.#read.add(withoutKeys(address));
    const block = action === 'refresh' ? this.#blockWithoutHost(address) : undefined;
    if (!block) return undefined;
    const resume = this.run.tool.relay.suspend();
    this.#check = this.#endIfDeferred(block)
      .catch((error) => this.#logBug(error) ?? false)
      .finally(resume);
    return this.#check;
  }

  /** The hosts with which the attempt should be run again. `hasDoubts` says that another guard objects to it. */
  async finish(errors: readonly Diagnostic[], hasDoubts: boolean): Promise<StoredHosts | undefined> {
    const { run, prepared } = this;
    const wasEnded = await this.#check;
    if (run.stopped.aborted) return undefined;
    try {
      const hosts = await this.#hostsAfter(errors.filter(lacksHost), wasEnded === true);
      const { sources } = prepared.loaded;
      if (hosts && sources && (!hasDoubts || (await this.#hasLostNothing())))
        return new (await import('./stored-hosts.ts')).StoredHosts(hosts, sources, run);
    } catch (error) {
      this.#logBug(error);
    }
    if (wasEnded)
      run.reporter.error('tfauth interrupted the run, because a provider had no host while planning.');
    return undefined;
  }

  /** Also says why a block that needed a stored host gets none. */
  async #hostsAfter(hostless: readonly Diagnostic[], wasEnded: boolean) {
    if (this.#hasChanged || (!this.#decision && hostless.length === 0)) return undefined;
    const [{ hosts = [], refusals = [], problem } = {}, state] = await Promise.all([
      this.#decide(),
      this.#state(),
    ]);
    const failed = hostless.flatMap((error) => blocksBehind(error, this.#blocks, this.configuration));
    const isHurt = ({ block }: Refusal) =>
      failed.includes(block) || hasObjects(block, state?.objects ?? [], this.configuration);
    const unchecked = problem && this.#suspect ? [{ block: this.#suspect, why: problem }] : [];
    for (const { block, why } of [...refusals, ...unchecked].filter(isHurt))
      this.run.reporter.warn(
        `the host of ${describeBlock(block)} is not known until apply, and tfauth cannot plan with the state's: ${why}.`,
      );
    return wasEnded || hosts.some(({ block }) => failed.includes(block)) ? hosts : undefined;
  }

  /** The block's cluster data sources that Terraform has not read. */
  #unreadOf(block: KubernetesBlock): ResourceOrigin[] {
    const sources = clusterOrigins(block, this.configuration).filter(({ mode }) => mode === 'data');
    const unread = sources.filter((source) => !this.#read.has(addressOf(source)));
    // Beside one that was read, one that may have no instance is most likely the other branch of a condition.
    return unread.length < sources.length ? unread.filter((source) => !this.#mayHaveNone(source)) : unread;
  }

  #mayHaveNone(source: ResourceOrigin): boolean {
    return isRepeated(source.block) || isInRepeatedModule(source, this.configuration);
  }

  /** The resource's block, if Terraform has yet to read its host or CA. */
  #blockWithoutHost(address: string): KubernetesBlock | undefined {
    const type = providerOf(address);
    const suspects = this.#blocks.filter((block) => {
      if (block.type !== type || this.#cleared.has(block)) return false;
      if (this.#unreadOf(block).length === 0) this.#cleared.add(block);
      return !this.#cleared.has(block);
    });
    if (suspects.length === 0) return undefined;
    // A resource that has left the configuration names no block.
    const ofType = this.#blocks.filter((block) => block.type === type);
    const owner = ofType.length === 1 ? ofType[0] : blockOf(address, ofType, this.configuration);
    return suspects.find((block) => block === owner);
  }

  async #endIfDeferred(suspect: KubernetesBlock): Promise<boolean> {
    const { tool } = this.run;
    const [release, state] = await Promise.all([tool.version(), this.#state()]);
    // A data source with `count = 0` is never read.
    const exists = (source: ResourceOrigin) =>
      !this.#mayHaveNone(source) || instancesOf(source, state?.objects ?? []).length > 0;
    if ((release?.version ?? 0) < PRINTS_READS || !this.#unreadOf(suspect).some(exists)) return false;
    this.#suspect = suspect;
    const { hosts = [] } = (await this.#decide()) ?? {};
    if (
      this.#hasChanged ||
      !hosts.some(({ block }) => hasObjects(block, state?.objects ?? [], this.configuration))
    )
      return false;
    // A plan may have ended by itself meanwhile.
    return (
      tool.relay.interruptCommand() ||
      tool.relay.interrupted.aborted ||
      this.prepared.invocation.command === 'plan'
    );
  }

  async #decide(): Promise<Decision | undefined> {
    const { run, prepared, configuration } = this;
    const state = await this.#state();
    if (!state) return undefined;
    this.#decision ??= import('./decide.ts').then(({ decideStoredHosts }) =>
      decideStoredHosts({ run, prepared, configuration, state }),
    );
    return this.#decision;
  }

  readonly #state = lazily(() => this.#readState());

  async #readState() {
    const { invocation, env } = this.prepared;
    const text = await stateText(this.run.tool, invocation, this.run.folder, {
      env,
      timeout: BACKEND_TIMEOUT,
    });
    const objects = text === undefined ? undefined : parseState(text);
    return text === undefined || !objects ? undefined : { text, objects };
  }

  /** An apply that was stopped late has written what helm dropped, and the Helm guard may have failed to put it back. */
  async #hasLostNothing(): Promise<boolean> {
    if (this.prepared.invocation.command === 'plan') return true;
    const kept = new Set((await this.#readState())?.objects.map(({ address }) => address));
    return this.#refreshed.every((address) => kept.has(address));
  }

  #logBug(error: unknown): undefined {
    this.run.reporter.debug(
      `cannot check for a deferred host: ${error instanceof Error ? error.stack : error}`,
    );
  }
}
