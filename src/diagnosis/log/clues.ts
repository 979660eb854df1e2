import { parseDuration } from '../../base/duration.ts';
import { isRecord, parseJson } from '../../base/json.ts';
import type { CloudName } from '../../clouds/cloud.ts';
import { CLOUDS } from '../../clouds/registry.ts';
import type { Diagnostic, Progress } from '../../terraform/output/diagnostic.ts';
import { type AdviceValues, adviceValuesIn } from '../advice-values.ts';
import { cloudsNamedIn, clustersNamedIn, onlyCloud } from '../cloud-names.ts';
import { ENDED_LOGIN } from '../ended-logins.ts';
import { History } from '../history.ts';

const STILL_AT_WORK = /^\s*(\S.*?): Still [a-z]+\.\.\. \[(?:.*, )?(\d[\dhms.]*) elapsed\]/;
/** A quick test that most lines fail. */
const MAY_NAME_CLOUD = /aws|google|gke|azure|azmk8s|gserviceaccount/;
const MAX_LINE_LENGTH = 2000;
/** Keeps the memory bounded, however long the log. */
const MAX_RECORDS = 10_000;

/** What the lines around a log's errors show: the cloud, what took long, and what was destroyed. */
export class Clues {
  readonly history = new History();
  /** The line in which tfauth itself told of an ended login. */
  endedLogin: string | undefined;
  readonly #clusters = new Set<CloudName>();
  readonly #clouds = new Set<CloudName>();
  /** The last time shown for each operation that outlasted the shortest-lived token. */
  readonly #slow = new Map<string, string>();
  #records = 0;

  read(whole: string): void {
    const line = whole.slice(0, MAX_LINE_LENGTH);
    // tfauth's own advice names every cloud, so its lines show nothing else.
    if (line.startsWith('tfauth:')) {
      if (ENDED_LOGIN.test(line)) this.endedLogin ??= copyOf(line);
    } else if (MAY_NAME_CLOUD.test(line)) {
      for (const name of clustersNamedIn(line)) this.#clusters.add(name);
      for (const name of cloudsNamedIn(line)) this.#clouds.add(name);
    }
    if (!line.includes(' elapsed]') || this.#slow.size >= MAX_RECORDS) return;
    const json = line.startsWith('{') ? parseJson(line) : undefined;
    const [, address, elapsed = ''] =
      STILL_AT_WORK.exec(isRecord(json) ? String(json['@message']) : line) ?? [];
    if (address && outlasts(elapsed, 'eks')) this.#slow.set(copyOf(address), copyOf(elapsed));
  }

  record(step: Progress): void {
    const isOfInterest = step.action === 'delete' || (step.stage === 'completed' && step.action !== 'read');
    if (isOfInterest && this.#records++ < MAX_RECORDS) this.history.record(copyOf(step));
  }

  valuesFor(error: Diagnostic): Partial<AdviceValues> {
    const { address } = error;
    const ofLog = onlyCloud(this.#clusters.size > 0 ? this.#clusters : this.#clouds);
    const cloud = (this.#slow.size > 0 ? adviceValuesIn(error).cloud : undefined) ?? ofLog;
    const slow = [...this.#slow].filter(([, elapsed]) => outlasts(elapsed, cloud ?? 'eks'));
    const step = slow.find(([slowAddress]) => slowAddress === address) ?? slow[0];
    return {
      cloud,
      slowStep: step && { address: step[0], elapsed: step[1] },
      removedGrants: this.history.removed,
      changedGrants: this.history.changed,
    };
  }
}

function outlasts(elapsed: string, cloud: CloudName): boolean {
  return (parseDuration(elapsed) ?? 0) >= CLOUDS[cloud].tokenLifetime;
}

/** A slice of a line would keep its whole chunk of the log in memory. */
function copyOf<Value>(value: Value): Value {
  return structuredClone(value);
}
