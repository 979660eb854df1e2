import { afterAll, vi } from 'vitest';

// Unit test files share a process, and vitest undoes stubs only when the next test begins.
afterAll(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  vi.useRealTimers();
});
