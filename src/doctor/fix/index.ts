import { resolve } from 'node:path';
import type { Sink } from '../../base/reporter.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import type { Tool } from '../../terraform/process/tool.ts';
import { allObjects, type StateObject, stateText } from '../../terraform/state/index.ts';
import { type CheckedFolder, labelOf } from '../offline.ts';
import { checkOnline, type OnlineFolder, withEvidence } from '../online.ts';
import type { DoctorReport } from '../render.ts';
import { Dialogue, type RepairOutcome } from './dialogue.ts';
import type { OtherUnit, Survey } from './repair.ts';
import { RepairedState } from './state.ts';
import { survey } from './survey.ts';

interface Surveyed extends Survey {
  readonly objects: readonly StateObject[];
  readonly state: RepairedState;
}

/** `doctor --fix`: repairs a folder, or each unit of a stack, and then checks it as `doctor` does. */
export class Fixer {
  /** One unit's state may record another's cluster, or own a release that another configures. */
  readonly #units = new Map<string, OtherUnit | undefined>();
  readonly #dialogue: Dialogue;
  #hasUnreadState = false;

  constructor(sink: Sink, isAutoApproved: boolean) {
    this.#dialogue = new Dialogue(sink, isAutoApproved);
  }

  get outcomes(): readonly RepairOutcome[] {
    return this.#dialogue.outcomes;
  }

  /** Whether every state could be read, and every repair was made. */
  get isComplete(): boolean {
    return !this.#hasUnreadState && this.outcomes.every(({ made }) => made);
  }

  /** Names a stack's units, which count as unreadable until `readUnit` has read them. */
  expectUnits(units: Iterable<string>): void {
    for (const unit of units) this.#units.set(unit, undefined);
  }

  /** In a stack, every unit is read before any is repaired. */
  async readUnit(checked: CheckedFolder, tool: Tool, invocation: Invocation): Promise<void> {
    const unit = await withSurvey(checked, new Map(), tool, invocation, async ({ objects, claims = [] }) => {
      return { objects, claims };
    });
    this.#units.set(checked.unit ?? '.', unit);
  }

  async fix(checked: CheckedFolder, tool: Tool, invocation: Invocation): Promise<DoctorReport> {
    const { unit } = checked;
    const others = new Map([...this.#units].filter(([other]) => other !== unit));
    const inStack = {
      ...checked,
      otherStates: [...others.values()].flatMap((other) => other?.objects ?? []),
    };
    const made = await withSurvey(inStack, others, tool, invocation, (found) =>
      this.#dialogue.offer(found, found.state, unit),
    );
    if (!made) {
      this.#hasUnreadState = true;
      this.#dialogue.leaveAlone(`everything, since ${tool.name} cannot read the state`, unit);
    }

    const report = await checkOnline(inStack, tool, invocation);
    const emptied = (made ?? []).flatMap(({ emptied = [] }) => emptied.map((block) => labelOf(block, unit)));
    const findings = report.findings.filter(
      ({ facts }) => !facts.some(([label, value]) => label === 'provider' && emptied.includes(value)),
    );
    return { ...report, findings };
  }
}

/** Returns undefined if the state cannot be read. */
function withSurvey<Result>(
  checked: OnlineFolder,
  otherUnits: ReadonlyMap<string, OtherUnit | undefined>,
  tool: Tool,
  invocation: Invocation,
  use: (surveyed: Surveyed) => Promise<Result>,
): Promise<Result | undefined> {
  return withEvidence(checked, tool, invocation, async ({ offline, context, run, adviceValues }) => {
    const text = await stateText(tool, invocation, checked.folder, { timeout: BACKEND_TIMEOUT });
    const objects = text === undefined ? undefined : allObjects(text);
    if (text === undefined || !objects) return undefined;
    const { protections } = offline;
    const given = { protections, startedAt: Date.now(), objects, otherUnits };
    const found = await survey({ ...context, ...given, adviceValues: { text: '', ...adviceValues } });
    // People delete Terragrunt's cache as a matter of routine, so a unit's backups go to its own folder.
    const backups = checked.unit === undefined ? checked.folder : resolve(checked.unit);
    return use({ ...found, objects, state: new RepairedState(run, invocation, text, backups) });
  });
}
