import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/e2e/**'],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          // It waits for 16 minutes.
          exclude: process.env.TFAUTH_TEST_REAL_LIFETIME ? [] : ['test/e2e/real-lifetime.test.ts'],
          globalSetup: 'test/lab/global-setup.ts',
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
