import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { type ControlPlane, startControlPlane } from './control-plane.ts';

/** Where a cluster gets its control plane, and what becomes of that afterwards. */
export interface ControlPlanes {
  /** Only a pool has one. It is for the files of servers that outlive a test. */
  readonly folder?: string;
  take(): Promise<ControlPlane>;
  giveBack(controlPlane: ControlPlane): Promise<void>;
}

export function singleUse(folder: () => string): ControlPlanes {
  return { take: () => startControlPlane(folder()), giveBack: (controlPlane) => controlPlane.stop() };
}

/**
 * Lends each control plane to one test at a time, because emptying one takes a twentieth of the processor time
 * that starting one does. Those that are left end with this process, and the caller removes `folder`.
 */
export function createPool(folder: string): ControlPlanes {
  const idle: ControlPlane[] = [];
  return {
    folder,
    async take() {
      const controlPlane = idle.pop();
      await controlPlane?.resume();
      return controlPlane ?? startControlPlane(mkdtempSync(join(folder, 'cluster-')));
    },
    async giveBack(controlPlane) {
      if (!(await controlPlane.reset())) return controlPlane.stop();
      controlPlane.suspend();
      idle.push(controlPlane);
    },
  };
}
