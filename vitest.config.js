import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const UNIT = {
  testTimeout: 30_000,
  maxWorkers: availableParallelism(),
  restoreMocks: true,
  unstubEnvs: true,
};
const MOCKING_MODULES = ['test/run/attempt-loop.test.ts', 'test/live/broker/renewal.test.ts'];

export default defineConfig({
  test: {
    projects: [
      // Starting a process for each file would take longer than the tests do.
      {
        test: {
          ...UNIT,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/e2e/**', ...MOCKING_MODULES],
          isolate: false,
          setupFiles: 'test/reset.ts',
        },
      },
      { test: { ...UNIT, name: 'unit-isolated', include: MOCKING_MODULES } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          // It waits for 16 minutes.
          exclude: process.env.TFAUTH_TEST_REAL_LIFETIME ? [] : ['test/e2e/real-lifetime.test.ts'],
          globalSetup: 'test/lab/global-setup.ts',
          // A worker keeps its clusters and the providers' schemas from one file to the next.
          isolate: false,
          // The first test to need a program also downloads it.
          testTimeout: 600_000,
          hookTimeout: 120_000,
          sequence: { groupOrder: 1 },
          // A test waits for much of the time, and holds about 1 GB when it uses the aws provider.
          maxWorkers: Math.min(availableParallelism() + 1, 4),
          maxConcurrency: 4,
        },
      },
    ],
  },
});
