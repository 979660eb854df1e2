import { StringDecoder } from 'node:string_decoder';
import { stripVTControlCharacters } from 'node:util';
import { isRecord, parseJson } from '../../base/json.ts';
import type { PlanJson } from '../../terraform/plan/json.ts';
import { canonicalAddress } from '../../terraform/state/index.ts';
import { comparableAddress } from './addresses.ts';

/** `gone` is not an action but a finding of the refresh. */
export type Action = 'create' | 'update' | 'replace' | 'delete' | 'read' | 'forget' | 'gone';

const PHRASES: Readonly<Record<string, Action>> = {
  'will be created': 'create',
  'will be updated in-place': 'update',
  'must be replaced': 'replace',
  'will be replaced': 'replace',
  'will be destroyed': 'delete',
  'will be read during apply': 'read',
  'will no longer be managed': 'forget',
  'will be removed from the': 'forget',
  'has been deleted': 'gone',
};
const JSON_ACTIONS: Readonly<Record<string, Action>> = {
  create: 'create',
  update: 'update',
  replace: 'replace',
  delete: 'delete',
  read: 'read',
  remove: 'forget',
  forget: 'forget',
};
const HEADING = new RegExp(
  String.raw`^ {1,2}# ((?:[^\s"]|"(?:[^"\\]|\\.)*")+) (?:is tainted, so (?:it )?)?(${Object.keys(PHRASES).join('|')})`,
);
const SUMMARY = /^(?:Plan: \d|No changes\.|Changes to Outputs:|This is a refresh-only plan)/;
const PARTIAL = /^\w+ planned the following actions, but then/;
const REMOTE = /^Running \w+ in .* Output will stream here/;
const MAX_LINE_LENGTH = 64 * 1024;

/** What a plan does to each resource instance, as Terraform prints it or as `show -json` has it. */
export class PlannedActions {
  readonly #actions = new Map<string, Action>();
  readonly #byComparable = new Map<string, Action>();
  readonly #decoder = new StringDecoder();
  #partialLine = '';
  #hasFailed = false;
  /** Planning is over, and did not end in an error. */
  isComplete = false;
  /** Terraform said that the run takes place on another machine. */
  isRemote = false;

  /** A module that gains a `count` is not always moved, and the plan then has both of its addresses. */
  of(address: string): Action | undefined {
    return this.#actions.get(canonicalAddress(address)) ?? this.#byComparable.get(comparableAddress(address));
  }

  /** A replacement deletes too. */
  deletes(address: string): boolean {
    return this.of(address) === 'delete' || this.of(address) === 'replace';
  }

  addresses(...actions: readonly Action[]): string[] {
    return [...this.#actions].flatMap(([address, action]) => (actions.includes(action) ? address : []));
  }

  /** Takes Terraform's stdout. */
  read(chunk: Buffer): void {
    if (this.isComplete) return;
    const lines = (this.#partialLine + this.#decoder.write(chunk)).split('\n');
    this.#partialLine = lines.pop()?.slice(0, MAX_LINE_LENGTH) ?? '';
    for (const line of lines) {
      if (this.isComplete) return;
      if (line.startsWith('{')) this.#readJson(line);
      else this.#readText(stripVTControlCharacters(line.slice(0, MAX_LINE_LENGTH)));
    }
  }

  readSaved({ resource_changes: changes = [] }: PlanJson): void {
    for (const { address, deposed, change } of changes) {
      const action = JSON_ACTIONS[change.actions.length > 1 ? 'replace' : change.actions.join()];
      if (action && !deposed) this.#output(address, change.actions.includes('forget') ? 'forget' : action);
    }
    this.isComplete = true;
  }

  #readText(line: string): void {
    const [, address, phrase = ''] = HEADING.exec(line) ?? [];
    this.#output(address, PHRASES[phrase]);
    this.isRemote ||= REMOTE.test(line);
    this.#hasFailed ||= PARTIAL.test(line);
    this.isComplete = !this.#hasFailed && SUMMARY.test(line);
  }

  #readJson(line: string): void {
    const event = parseJson(line);
    if (!isRecord(event)) return;
    this.isRemote ||= REMOTE.test(String(event['@message']));
    this.isComplete = event.type === 'change_summary';
    const { resource, action } = isRecord(event.change) ? event.change : {};
    const address = isRecord(resource) ? resource.addr : undefined;
    if (event.type === 'planned_change') this.#output(address, JSON_ACTIONS[String(action)]);
    if (event.type === 'resource_drift' && action === 'delete') this.#output(address, 'gone');
  }

  #output(address: unknown, action: Action | undefined): void {
    if (typeof address !== 'string' || !action) return;
    this.#actions.set(canonicalAddress(address), action);
    this.#byComparable.set(comparableAddress(address), action);
  }
}
