import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import { type Flag, flag, flagsNamed } from '../command-line/arguments.ts';
import { whyNotOnDisk } from '../config/backend.ts';
import { parseExpression } from '../hcl/native.ts';
import { loadParser } from '../hcl/parser.ts';
import { unquote } from '../hcl/quote.ts';
import { constantValue } from '../hcl/syntax.ts';
import type { Diagnostic } from '../output/diagnostic.ts';
import { errorsIn } from '../output/parser.ts';
import { EncryptedPlan, memberText, planState, readPlan } from '../plan/archive.ts';
import { priorObjects, type ResourceChange, showPlan } from '../plan/json.ts';
import type { Captured } from '../process/tool.ts';
import { readState, type StateObject, withoutKeys } from '../state/index.ts';
import type { Evaluated, Evaluator } from './console.ts';
import { bisect } from './console.ts';
import type { QueryContext } from './context.ts';
import { evaluatorFor } from './evaluator.ts';
import { inRootScope, type Place } from './root-scope.ts';

export interface Preview {
  /** A data source whose read is deferred has the action `read`. */
  readonly changes: readonly ResourceChange[];
  /** The refreshed state, with the data sources that were read. */
  readonly objects: readonly StateObject[];
}

/** Asks Terraform what it makes of a configuration, with as few commands as it can, and changes nothing. */
export class TerraformQuery {
  /** The errors of the last plan that failed. */
  errors: readonly Diagnostic[] = [];
  /** The state as the last `read` left it, unless its plan was encrypted. */
  refreshedState: string | undefined;
  readonly #evaluate: Evaluator;
  readonly #answers = new Map<string, Promise<Evaluated>>();
  #state: Promise<readonly StateObject[] | undefined> | undefined;
  /** The backend did not answer in time. The console would wait for it too, and cannot be stopped safely. */
  #isBackendSilent = false;
  #fresh: StateObject[] = [];
  /** The state that a saved plan starts from. */
  readonly #planned: StateObject[] | undefined;
  #batch: { texts: string[]; values: Promise<Evaluated[]> } | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly context: QueryContext,
    evaluate = evaluatorFor(context),
  ) {
    this.#evaluate = context.bisects ? (texts) => bisect(evaluate, texts) : evaluate;
    this.#planned = context.plan?.archive && planState(context.plan.archive);
  }

  state(): Promise<readonly StateObject[] | undefined> {
    this.#state ??= this.#readState();
    return this.#state;
  }

  /** The value of an expression in any module. Questions that are asked together share one console. */
  async value(text: string, place: Place): Promise<Evaluated> {
    const expression = parseExpression(await loadParser(), 'an expression', text);
    const constant = constantValue(expression);
    if (constant) return constant;
    const scope = {
      configuration: this.context.configuration,
      objects: await this.#objects(),
    };
    const question = inRootScope(expression, place, scope);
    if (question === undefined || this.#isBackendSilent) return undefined;
    if (!this.#answers.has(question)) this.#answers.set(question, this.#ask(question));
    return this.#answers.get(question);
  }

  /**
   * Reads data sources, or refreshes resources, so that later questions see them as a new run would. Returns those
   * that it read, or undefined if the plan failed.
   */
  async read(addresses: readonly string[]): Promise<string[] | undefined> {
    if (addresses.length === 0) return [];
    const path = this.context.scratch.path('query.tfplan');
    if ((await this.plan(addresses, path)) === undefined) return undefined;
    this.#fresh = (await this.#objectsInPlan(path)).filter(({ mode, address }) => {
      return mode === 'data' || addresses.includes(withoutKeys(address));
    });
    this.#answers.clear();
    return addresses.filter((wanted) => this.#fresh.some(({ address }) => withoutKeys(address) === wanted));
  }

  async #objectsInPlan(path: string): Promise<StateObject[]> {
    try {
      const archive = readPlan(path);
      const objects = planState(archive) ?? [];
      this.refreshedState = memberText(archive, 'tfstate');
      return objects;
    } catch (error) {
      if (!(error instanceof EncryptedPlan)) throw error;
      const shown = await showPlan(this.context.tool, this.context.invocation, path);
      return shown ? priorObjects(shown) : [];
    }
  }

  /** What a plan would do to these and to all that they depend on. Undefined if it fails. */
  async preview(addresses: readonly string[]): Promise<Preview | undefined> {
    const { tool, invocation, scratch } = this.context;
    const path = scratch.path(`${randomUUID()}.tfplan`);
    if ((await this.plan(addresses, path)) === undefined) return undefined;
    const shown = await showPlan(tool, invocation, path);
    return shown && { changes: shown.resource_changes ?? [], objects: priorObjects(shown) };
  }

  async #readState(): Promise<readonly StateObject[] | undefined> {
    const { tool, folder, invocation, state, timeout = BACKEND_TIMEOUT } = this.context;
    if (state) return state.objects;
    const deadline = AbortSignal.timeout(timeout);
    const objects = await readState(tool, invocation, folder, { timeout });
    this.#isBackendSilent = !objects && deadline.aborted;
    return objects;
  }

  async #objects(): Promise<StateObject[]> {
    const stored = this.#planned ?? (await this.state()) ?? [];
    const reread = new Set(this.#fresh.map(({ address }) => withoutKeys(address)));
    return [...this.#fresh, ...stored.filter(({ address }) => !reread.has(withoutKeys(address)))];
  }

  async #ask(text: string): Promise<Evaluated> {
    if (!this.#batch) {
      const texts: string[] = [];
      const values = this.#queue.then(async () => {
        await nextTurn();
        this.#batch = undefined;
        return this.#evaluate(texts);
      });
      this.#queue = values.catch(() => {});
      this.#batch = { texts, values };
    }
    const { texts, values } = this.#batch;
    const at = texts.push(text) - 1;
    return (await values)[at];
  }

  /** A targeted plan takes no lock and writes no state. `console -plan` would plan everything, clusters included. */
  async plan(targets: readonly string[], out?: string): Promise<string | undefined> {
    const ended = await this.tryPlan(targets, out ? [flag('out', out)] : []);
    if (ended?.exitCode === 0) return ended.stdout;
    if (ended) this.errors = errorsIn(ended.stderr);
    return undefined;
  }

  /** How a targeted plan ended, whether or not it failed. Undefined if none may be made. */
  async tryPlan(targets: readonly string[], more: readonly Flag[]): Promise<Captured | undefined> {
    const { tool, invocation, configuration, plan, env, timeout = BACKEND_TIMEOUT } = this.context;
    // A remote plan is a run that others see and wait for.
    if (plan || whyNotOnDisk(configuration, env, false)) return undefined;
    // Without the key of its module's instance, a target matches nothing.
    const stored = ((await this.state()) ?? []).map(({ address }) => address);
    const inModules = (target: string) =>
      stored.filter((it) => withoutKeys(it) === target && !it.startsWith(target));
    const flags = [
      ...flagsNamed(invocation, 'var', 'var-file', 'state', 'replace'),
      ...[...targets, ...targets.flatMap(inModules)].map((address) => flag('target', address)),
      ...[flag('input', 'false'), flag('lock', 'false'), flag('no-color'), ...more],
    ];
    const ended = await tool.capture(
      { ...invocation, command: 'plan', flags, operands: [] },
      { env, timeout },
    );
    if (ended.exitCode === 0) return ended;
    // With a move pending, Terraform makes no targeted plan without it, and names the targets to add.
    const named = [...ended.stderr.matchAll(/^\s+-target=(".*")\s*$/gm)].map(([, quoted = '']) =>
      unquote(quoted),
    );
    return named.some((address) => !targets.includes(address))
      ? this.tryPlan([...targets, ...named], more)
      : ended;
  }
}
