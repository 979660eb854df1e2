import { readFileSync } from 'node:fs';
import { onTestFinished, vi } from 'vitest';
import { TempFolder } from '../../../src/base/files/temp-folder.ts';
import { createReporter } from '../../../src/base/reporter.ts';
import { renewLogins } from '../../../src/clouds/renewal/index.ts';
import { startPipeline } from '../../lab/pipeline.ts';
import { scratchFolder } from '../../scratch.ts';

/** A pipeline's job, in which only the test moves the date and runs the checks on a private file. */
export async function job() {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval'], now: Math.floor(Date.now() / 1000) * 1000 });
  const pipeline = await startPipeline();
  const cwd = scratchFolder();
  const scratch = new TempFolder(scratchFolder());
  onTestFinished(async () => {
    vi.useRealTimers();
    scratch.remove();
    await pipeline.close();
  });
  const lines = [];
  const reporter = createReporter('normal', { write: (line) => lines.push(line.trim()) }, {});
  const pass = (time) => vi.setSystemTime(Date.now() + time);
  return {
    pipeline,
    cwd,
    lines,
    pass,
    /** The environment that Terraform would get. */
    async renew(env, more = {}) {
      const given = { env, cwd, reporter, scratch, folder: cwd, isStartedByUser: true, texts: () => [] };
      return { ...env, ...(await renewLogins({ ...given, ...more })) };
    },
    /** Lets the time pass, and waits until the file has been written again. */
    async renewed(path, time) {
      const before = readFileSync(path, 'utf8');
      pass(time);
      vi.advanceTimersToNextTimer();
      while (readFileSync(path, 'utf8') === before) await new Promise((resolve) => setTimeout(resolve, 5));
    },
  };
}
