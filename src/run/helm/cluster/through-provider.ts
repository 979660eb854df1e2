// Asks about releases through their provider, where tfauth cannot work out its connection or log in as it does.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { redact } from '../../../base/redact.ts';
import { classifyText } from '../../../diagnosis/causes.ts';
import type { QueryContext } from '../../../terraform/query/context.ts';
import type { Release } from '../releases.ts';
import type { Answer } from './answers.ts';
import { hasOwnTunnel, type Owner } from './connection.ts';
import { type Finding, planImports } from './import-plan.ts';
import { kindsOf, wrongDriver } from './look-up.ts';

export interface ProviderQuestion {
  readonly owner: Owner;
  /** What tfauth has made out of the connection. */
  readonly host: string | undefined;
  readonly driver: string | undefined;
  readonly isLive: boolean;
}

/** The provider's answers, with one plan at a time, which questions that wait for it share. */
export class ThroughProvider {
  /** The host, as far as tfauth knew it, at which the provider has found each release. */
  readonly #foundAt = new Map<Release, string | undefined>();
  readonly #waiting = new Map<string, { releases: Release[]; findings: Promise<(Finding | undefined)[]> }>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: QueryContext) {}

  /** Undefined if the provider establishes nothing either. */
  async ask(release: Release, question: ProviderQuestion): Promise<Answer | undefined> {
    const { owner, host, driver } = question;
    const finding = await this.#find(release, owner);
    const wasFound = this.#foundAt.has(release) && this.#foundAt.get(release) === host;
    if (finding?.kind === 'found') {
      this.#foundAt.set(release, host);
      return { kind: 'running' };
    }
    if (finding?.kind === 'error') {
      const hasTunnel = hasOwnTunnel(owner.protection.block, this.context.configuration);
      return failureOf(finding, { ...question, wasFound, hasTunnel });
    }
    if (!finding) return undefined;
    if (wasFound) return { kind: 'gone' };
    // Any other cluster says "not found" too, and so does the right one to the wrong driver.
    if (host === undefined || driver === undefined) return undefined;
    const [kind, otherKind] = kindsOf(driver) ?? [];
    if (!kind || !otherKind) return { kind: 'gone' };
    const other = await this.#find(release, owner, otherKind.replace(/s$/, ''));
    if (other?.kind === 'found') return { kind: 'running', fault: wrongDriver(kind, otherKind) };
    // The provider may well have no right to the other kind.
    return other && { kind: 'gone' };
  }

  async #find(release: Release, owner: Owner, driver?: string): Promise<Finding | undefined> {
    const { module, provider } = owner.protection.block;
    const key = JSON.stringify([module.key, provider.key, owner.key, release.namespace, driver]);
    let batch = this.#waiting.get(key);
    if (!batch) {
      const releases: Release[] = [];
      const findings = this.#queue.then(async () => {
        await nextTurn();
        this.#waiting.delete(key);
        // Windows may refuse to make symbolic links.
        return planImports(this.context, owner, releases, driver).catch(() => []);
      });
      this.#queue = findings;
      batch = { releases, findings };
      this.#waiting.set(key, batch);
    }
    if (!batch.releases.includes(release)) batch.releases.push(release);
    return (await batch.findings)[batch.releases.indexOf(release)];
  }
}

interface Circumstances extends Pick<ProviderQuestion, 'isLive'> {
  readonly wasFound: boolean;
  readonly hasTunnel: boolean;
}

/** An error counts unless it may be due to tfauth's plan, with its own tunnel and perhaps with unknown arguments. */
export function failureOf(
  { message, isSettled }: Extract<Finding, { kind: 'error' }>,
  { isLive, wasFound, hasTunnel }: Circumstances,
): Answer | undefined {
  const cause = classifyText(message);
  const isRefused = cause === 'kubernetes-forbidden' || cause === 'kubernetes-unauthorized';
  if (!isRefused && (hasTunnel || !(isSettled || wasFound))) return undefined;
  const hasAnswered = isRefused || cause === 'kubernetes-anonymous';
  const isUnreachable = cause === 'cluster-unreachable';
  const summary = redact(message).replace(/\.$/, '');
  const mayBeCured = isLive && !isUnreachable && cause !== 'kubernetes-forbidden';
  const text = `the provider gets this error, and hides it: ${summary}`;
  return { kind: 'failed', fault: { text, summary, hasAnswered, isUnreachable, mayBeCured } };
}
