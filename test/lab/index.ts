import { test as base, type TestContext } from 'vitest';
import { createPool } from './cluster/pool.ts';
import { createLab, type Lab } from './lab.ts';
import { install, NoPackageManager } from './programs/install.ts';
import type { SetName } from './programs/sets.ts';

export { type Cluster, SHORT_LIFETIME } from './cluster/index.ts';
export type { Eks } from './eks.ts';
export type { Lab } from './lab.ts';
export { type Project, succeed } from './project/index.ts';
export { repeats } from './repeats.ts';
export { until } from './until.ts';

const { TFAUTH_LAB_CLUSTERS } = process.env;
/** The control planes of this worker, which runs one file after another. */
export const pool = TFAUTH_LAB_CLUSTERS ? createPool(TFAUTH_LAB_CLUSTERS) : undefined;

/** vitest's `test`, run concurrently and with a lab of its own for each. */
export const test = base.extend<{ lab: Lab & { install(set: SetName): Promise<string> } }>({
  async lab({ skip, task }, use) {
    const lab = createLab(pool);
    await use({
      ...lab,
      cluster: skippable(lab.cluster, skip),
      eks: skippable(lab.eks, skip),
      project: skippable(lab.project, skip),
      install: skippable(install, skip),
    });
    if (task.result?.state === 'fail') {
      const transcripts = lab.runs.map((run) => `$ ${run.command}\n${run.output().slice(-6000)}`);
      console.error([task.name, ...transcripts].join('\n\n'));
    }
    await lab.close();
  },
}).concurrent;

/** Skips the test if its programs cannot be had. In CI, where a skip would go unseen, it fails. */
function skippable<Args extends unknown[], T>(
  start: (...args: Args) => Promise<T>,
  skip: TestContext['skip'],
) {
  return (...args: Args) =>
    start(...args).catch((error) => {
      if (error instanceof NoPackageManager && process.env.CI !== 'true')
        skip('needs micromamba, mamba or conda');
      throw error;
    });
}
