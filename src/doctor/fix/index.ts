import type { Sink } from '../../base/reporter.ts';
import { BACKEND_TIMEOUT } from '../../base/timeout.ts';
import type { Invocation } from '../../terraform/command-line/arguments.ts';
import type { Tool } from '../../terraform/process/tool.ts';
import { allObjects, readState, type StateObject, stateText } from '../../terraform/state/index.ts';
import { type CheckedFolder, labelOf } from '../offline.ts';
import { checkOnline, withEvidence } from '../online.ts';
import type { DoctorReport } from '../render.ts';
import { Dialogue, type RepairOutcome } from './dialogue.ts';
import { RepairedState } from './state.ts';
import { survey } from './survey.ts';

/** `doctor --fix`: repairs a folder, or each unit of a stack, and then checks it as `doctor` does. */
export class Fixer {
  /** One unit's state may record another's cluster, or own a release that another configures. */
  readonly #units = new Map<string, readonly StateObject[]>();

  readonly #dialogue: Dialogue;

  constructor(sink: Sink, isAutoApproved: boolean) {
    this.#dialogue = new Dialogue(sink, isAutoApproved);
  }

  get outcomes(): readonly RepairOutcome[] {
    return this.#dialogue.outcomes;
  }

  /** In a stack, every unit is read before any is repaired. */
  async readUnit(
    { folder, env, unit = '.' }: CheckedFolder,
    tool: Tool,
    invocation: Invocation,
  ): Promise<void> {
    const objects = await readState(tool, invocation, folder, { env, timeout: BACKEND_TIMEOUT });
    if (objects) this.#units.set(unit, objects);
  }

  async fix(checked: CheckedFolder, tool: Tool, invocation: Invocation): Promise<DoctorReport> {
    const otherUnits = new Map([...this.#units].filter(([unit]) => unit !== checked.unit));
    const inStack = { ...checked, otherStates: [...otherUnits.values()].flat() };
    const made = await withEvidence(
      inStack,
      tool,
      invocation,
      async ({ offline, context, run, adviceValues }) => {
        const { protections } = offline;
        if (protections.length === 0) return [];
        const text = await stateText(tool, invocation, checked.folder, { timeout: BACKEND_TIMEOUT });
        const objects = text === undefined ? undefined : allObjects(text);
        if (text === undefined || !objects) {
          this.#dialogue.leaveAlone(`everything, since ${tool.name} cannot read the state`, checked.unit);
          return [];
        }
        const values = { text: '', ...adviceValues };
        const given = { protections, startedAt: Date.now(), objects, otherUnits, adviceValues: values };
        const found = await survey({ ...context, ...given });
        return this.#dialogue.offer(found, new RepairedState(run, invocation, text), checked.unit);
      },
    );
    // An import may have made this unit the owner of a release.
    if (made.length > 0 && checked.unit !== undefined) await this.readUnit(checked, tool, invocation);

    const report = await checkOnline(inStack, tool, invocation);
    const emptied = made.flatMap(({ emptied = [] }) => emptied.map((block) => labelOf(block, checked.unit)));
    const findings = report.findings.filter(
      ({ facts }) => !facts.some(([label, value]) => label === 'provider' && emptied.includes(value)),
    );
    return { ...report, findings };
  }
}
